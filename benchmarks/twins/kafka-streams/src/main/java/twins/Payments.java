package twins;

import static twins.Main.topic;

import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The payments example, and its windowed join alone. */
class Payments {
    record Purchase(String firstName, String lastName, String cardNumber, String customerId,
            String itemPurchased, String orderId, int quantity, BigDecimal price,
            Instant purchaseDate, String zipCode) {

        BigDecimal total() {
            return price.multiply(BigDecimal.valueOf(quantity));
        }

        Purchase masked() {
            var digits = cardNumber.replace("-", "").replace(" ", "");
            return new Purchase(firstName, lastName, "xxxx-xxxx-xxxx-" + digits.substring(digits.length() - 4),
                    customerId, itemPurchased, orderId, quantity, price, purchaseDate, zipCode);
        }
    }

    record Pattern(String zipCode, String item, Instant date) {}

    record Reward(String customerName, BigDecimal purchaseTotal, long currentRewardPoints,
            long totalRewardPoints) {}

    record Correlated(String customerName, List<String> itemsPurchased, BigDecimal totalAmount,
            Instant firstPurchaseTime, Instant secondPurchaseTime) {}

    private static final Serde<String> TEXT = Serdes.String();
    private static final Serde<Purchase> PURCHASE = Json.of(Purchase.class);

    static void build(StreamsBuilder builder) {
        var masked = purchases(builder, "transaction").mapValues(Purchase::masked);
        masked.to(topic("transactions"), Produced.with(TEXT, PURCHASE));
        masked.mapValues(p -> new Pattern(p.zipCode(), p.itemPurchased(), p.purchaseDate()))
                .to(topic("patterns"), Produced.with(TEXT, Json.of(Pattern.class)));

        var byCustomer = masked.selectKey((_, p) -> p.customerId())
                .repartition(Repartitioned.with(TEXT, PURCHASE));
        builder.addStateStore(Stores
                .keyValueStoreBuilder(Stores.persistentKeyValueStore("points"), TEXT, Serdes.Long())
                .withCachingEnabled());
        byCustomer.processValues(Rewards::new, "points")
                .to(topic("rewards"), Produced.with(TEXT, Json.of(Reward.class)));
        correlate(
                byCustomer.filter((_, p) -> p.itemPurchased().contains("Computer")),
                byCustomer.filter((_, p) -> p.itemPurchased().contains("Bag")));
    }

    static void buildJoin(StreamsBuilder builder) {
        correlate(purchases(builder, "computers"), purchases(builder, "bags"));
    }

    private static KStream<String, Purchase> purchases(StreamsBuilder builder, String name) {
        return builder.stream(topic(name), Consumed.with(TEXT, PURCHASE).withTimestampExtractor(
                (record, _) -> ((Purchase) record.value()).purchaseDate().toEpochMilli()));
    }

    private static void correlate(KStream<String, Purchase> computers, KStream<String, Purchase> bags) {
        computers.join(bags,
                (computer, bag) -> new Correlated(computer.firstName() + " " + computer.lastName(),
                        List.of(computer.itemPurchased(), bag.itemPurchased()),
                        computer.total().add(bag.total()), computer.purchaseDate(), bag.purchaseDate()),
                JoinWindows.ofTimeDifferenceAndGrace(Duration.ofMinutes(20), Duration.ofMinutes(15)),
                StreamJoined.with(TEXT, PURCHASE, PURCHASE))
                .to(topic("correlated-transactions"), Produced.with(TEXT, Json.of(Correlated.class)));
    }

    private static class Rewards extends ContextualFixedKeyProcessor<String, Purchase, Reward> {
        private KeyValueStore<String, Long> points;

        @Override
        public void init(FixedKeyProcessorContext<String, Reward> context) {
            super.init(context);
            points = context.getStateStore("points");
        }

        @Override
        public void process(FixedKeyRecord<String, Purchase> record) {
            var purchase = record.value();
            var total = purchase.total();
            var before = points.get(record.key());
            long after = total.longValue() + (before == null ? 0 : before);
            points.put(record.key(), after);
            context().forward(record.withValue(new Reward(
                    purchase.lastName() + "," + purchase.firstName(), total, total.longValue(), after)));
        }
    }
}
