import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.LongSerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Writes the keys -50 to 49 as longs, wherever Java's partitioner puts them. */
void main(String[] args) {
    Map<String, Object> options = Map.of("bootstrap.servers", args[0]);
    try (var producer = new KafkaProducer<>(options, new LongSerializer(), new StringSerializer())) {
        for (long key = -50; key < 50; key++) {
            producer.send(new ProducerRecord<>(args[1], key, "java"));
        }
    }
}
