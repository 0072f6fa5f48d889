package twins;

import static twins.Main.topic;

import java.math.BigDecimal;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;

/** The order-totals example: a foreign-key join, then an aggregate that takes values back. */
class OrderTotals {
    record Key(long id) {}

    record Order(long id, String customer_id, long order_ts) {}

    record Item(long order_id, BigDecimal price, int quantity) {}

    record OrderChange(Order after) {}

    record ItemChange(Item after) {}

    record Line(Order order, BigDecimal amount) {}

    record Sum(Order order, BigDecimal amount, int items) {}

    record Total(long orderId, String customer, String date, BigDecimal total) {}

    private static final DateTimeFormatter DATE =
            DateTimeFormatter.ofPattern("yyyy-MM-dd'T'HH:mm:ss.SSSZ").withZone(ZoneOffset.UTC);

    static void build(StreamsBuilder builder) {
        var key = Json.of(Key.class);
        var orders = builder
                .stream(topic("connect.orders"), Consumed.with(key, Json.of(OrderChange.class)))
                .mapValues(change -> change == null ? null : change.after())
                .toTable(Materialized.with(key, Json.of(Order.class)));
        var items = builder
                .stream(topic("connect.line_item"), Consumed.with(key, Json.of(ItemChange.class)))
                .mapValues(change -> change == null ? null : change.after())
                .toTable(Materialized.with(key, Json.of(Item.class)));

        items.join(orders, item -> new Key(item.order_id()),
                        (item, order) -> new Line(order, item.price().multiply(BigDecimal.valueOf(item.quantity()))),
                        Materialized.with(key, Json.of(Line.class)))
                .groupBy((_, line) -> KeyValue.pair(line.order().id(), line),
                        Grouped.with(Serdes.Long(), Json.of(Line.class)))
                .aggregate(() -> new Sum(null, BigDecimal.ZERO, 0),
                        (_, line, sum) -> new Sum(line.order(), sum.amount().add(line.amount()), sum.items() + 1),
                        (_, line, sum) -> new Sum(sum.order(), sum.amount().subtract(line.amount()), sum.items() - 1),
                        Materialized.with(Serdes.Long(), Json.of(Sum.class)))
                .toStream()
                .mapValues(OrderTotals::total)
                .to(topic("globex.order-aggregated"), Produced.with(Serdes.Long(), Json.of(Total.class)));
    }

    private static Total total(Sum sum) {
        if (sum.items() == 0) {
            return null;
        }
        var order = sum.order();
        var date = DATE.format(Instant.ofEpochMilli(order.order_ts() / 1000));
        return new Total(order.id(), order.customer_id(), date, sum.amount());
    }
}
