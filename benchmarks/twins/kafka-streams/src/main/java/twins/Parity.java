package twins;

import static twins.Main.topic;

import java.time.Duration;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;

/** Every kind of join, aggregate and window, as tests/parity writes them for Datastreams. */
class Parity {
    private static final Serde<String> TEXT = Serdes.String();
    private static final Serde<Long> NUMBER = Json.of(Long.class);
    private static final Duration SIZE = Duration.ofSeconds(10);
    private static final Duration GRACE = Duration.ofSeconds(5);

    static void build(StreamsBuilder builder) {
        var consumed = Consumed.with(TEXT, NUMBER);
        var left = builder.stream(topic("left"), consumed);
        var right = builder.stream(topic("right"), consumed);
        var events = builder.stream(topic("events"), consumed);
        var rows = builder.table(topic("rows"), consumed);
        var others = builder.table(topic("others"), consumed);

        write("stream-table-inner", events.join(others, Parity::pair));
        write("stream-table-left", events.leftJoin(others, Parity::pair));
        write("table-table-inner", rows.join(others, Parity::pair).toStream());
        write("table-table-left", rows.leftJoin(others, Parity::pair).toStream());
        write("foreign-key-inner", rows.join(others, Parity::foreignKey, Parity::pair).toStream());
        write("foreign-key-left", rows.leftJoin(others, Parity::foreignKey, Parity::pair).toStream());

        var near = JoinWindows.ofTimeDifferenceAndGrace(SIZE, GRACE);
        var joined = StreamJoined.with(TEXT, NUMBER, NUMBER);
        write("stream-stream-inner", left.join(right, Parity::pair, near, joined));
        write("stream-stream-left", left.leftJoin(right, Parity::pair, near, joined));
        write("stream-stream-outer", left.outerJoin(right, Parity::pair, near, joined));

        var byKey = left.groupByKey();
        write("stream-count", byKey.count().toStream());
        write("stream-reduce", byKey.reduce(Math::max).toStream());
        write("stream-aggregate", left.groupBy((_, value) -> group(value), Grouped.with(TEXT, NUMBER))
                .aggregate(() -> 0L, (_, value, sum) -> sum + value, Materialized.with(TEXT, NUMBER)).toStream());

        var grouped = rows.groupBy((_, value) -> KeyValue.pair(group(value), value), Grouped.with(TEXT, NUMBER));
        write("table-count", grouped.count().toStream());
        write("table-reduce", grouped.reduce(Long::sum, (sum, value) -> sum - value).toStream());
        write("table-aggregate", grouped.aggregate(() -> 0L, (_, value, sum) -> sum + value * value,
                (_, value, sum) -> sum - value * value, Materialized.with(TEXT, NUMBER)).toStream());

        var tumbling = TimeWindows.ofSizeAndGrace(SIZE, GRACE);
        writeWindows("tumbling", byKey.windowedBy(tumbling).reduce(Long::sum));
        writeWindows("hopping", byKey.windowedBy(tumbling.advanceBy(Duration.ofSeconds(4))).reduce(Long::sum));
        writeWindows("session", byKey.windowedBy(SessionWindows.ofInactivityGapAndGrace(SIZE, GRACE)).reduce(Long::sum));
    }

    private static String pair(Long left, Long right) {
        return (left == null ? "-" : left) + "," + (right == null ? "-" : right);
    }

    private static String foreignKey(Long value) {
        return value % 7 == 0 ? null : "k" + value % 25;
    }

    private static String group(Long value) {
        return "g" + value % 12;
    }

    private static void writeWindows(String name, KTable<Windowed<String>, Long> windows) {
        write(name, windows.toStream(Parity::windowKey));
        write(name + "-final", windows
                .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
                .toStream(Parity::windowKey));
    }

    private static String windowKey(Windowed<String> key, Long value) {
        return key.key() + "@" + key.window().start() + "-" + key.window().end();
    }

    private static <V> void write(String name, KStream<String, V> results) {
        results.map((key, value) -> KeyValue.pair(name + "/" + key, value == null ? null : value.toString()))
                .to(topic("theirs"), Produced.with(TEXT, TEXT));
    }
}
