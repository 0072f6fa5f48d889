import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;

final GenericData model = new GenericData();

/** Prints three lines: its own order in hex, the same in sized blocks, and the order it is given. */
void main(String[] args) throws IOException {
  model.addLogicalTypeConversion(new Conversions.DecimalConversion());
  model.addLogicalTypeConversion(new Conversions.UUIDConversion());
  model.addLogicalTypeConversion(new TimeConversions.DateConversion());
  model.addLogicalTypeConversion(new TimeConversions.TimeMillisConversion());
  model.addLogicalTypeConversion(new TimeConversions.TimestampMillisConversion());
  model.addLogicalTypeConversion(new TimeConversions.TimestampMicrosConversion());
  model.addLogicalTypeConversion(new TimeConversions.LocalTimestampMicrosConversion());
  var schema = new Schema.Parser().parse(new File(args[0]));
  var encoders = EncoderFactory.get();
  for (var blocks : List.of(false, true)) {
    var out = new ByteArrayOutputStream();
    var encoder = blocks ? encoders.blockingBinaryEncoder(out, null) : encoders.binaryEncoder(out, null);
    new GenericDatumWriter<GenericRecord>(schema, model).write(order(schema), encoder);
    encoder.flush();
    IO.println(HexFormat.of().formatHex(out.toByteArray()));
  }
  var decoder = DecoderFactory.get().binaryDecoder(HexFormat.of().parseHex(args[1]), null);
  IO.println(new GenericDatumReader<GenericRecord>(schema, schema, model).read(null, decoder));
}

GenericRecord order(Schema schema) {
  var line = new GenericData.Record(schema.getField("lines").schema().getElementType());
  line.put("item", "Grüße 🌿");
  line.put("price", new BigDecimal("-12.30"));
  var order = new GenericData.Record(schema);
  order.put("id", UUID.fromString("0b1c6e0e-5a53-4a0e-9d5c-3f1f6c1d2a77"));
  order.put("number", Long.MIN_VALUE);
  order.put("count", Integer.MAX_VALUE);
  order.put("paid", true);
  order.put("weight", 1.5f);
  order.put("ratio", 0.1);
  order.put("state", new GenericData.EnumSymbol(schema.getField("state").schema(), "SENT"));
  order.put("note", null);
  order.put("total", new BigDecimal("12345678901234567890123456789.0128"));
  order.put("day", LocalDate.parse("1969-12-31"));
  order.put("opens", LocalTime.parse("23:59:59.999"));
  order.put("placed", Instant.parse("1960-02-29T01:02:03.004Z"));
  order.put("shipped", Instant.parse("2026-03-01T09:30:00.123456Z"));
  order.put("local", LocalDateTime.parse("2026-03-29T02:30:00.000001"));
  order.put("lines", List.of(line, line));
  order.put("tags", Map.of("raw", ByteBuffer.wrap(new byte[] {0, -1})));
  return order;
}
