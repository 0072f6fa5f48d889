package twins;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/** Runs the topology that the first argument names. Further arguments are name=value settings. */
public class Main {
    private static final String PREFIX = System.getenv("DATASTREAMS_PREFIX");

    static String topic(String name) {
        return PREFIX + name;
    }

    static void main(String[] args) throws Exception {
        var builder = new StreamsBuilder();
        switch (args[0]) {
            case "payments" -> Payments.build(builder);
            case "windowed-join" -> Payments.buildJoin(builder);
            case "order-totals" -> OrderTotals.build(builder);
            case "parity" -> Parity.build(builder);
            default -> throw new IllegalArgumentException("No topology is named " + args[0]);
        }
        var settings = new Properties();
        settings.put("application.id", topic("kafka-streams"));
        settings.put("bootstrap.servers", System.getenv("KAFKA_BOOTSTRAP_SERVERS"));
        for (int i = 1; i < args.length; i++) {
            var pair = args[i].split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        var streams = new KafkaStreams(builder.build(settings), settings);
        streams.setStateListener((state, _) -> {
            if (state == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
        if (args[0].equals("parity")) {
            awaitDrained(streams, settings);
            streams.close(Duration.ofSeconds(30));
            System.exit(0);
        }
    }

    /**
     * Returns when every topic that is read, internal ones included, is committed to its end.
     * Needs at-least-once processing: transaction markers would keep the ends ahead.
     */
    private static void awaitDrained(KafkaStreams streams, Properties settings) throws Exception {
        var group = settings.getProperty("application.id");
        try (var admin = Admin.create(Map.of("bootstrap.servers", settings.get("bootstrap.servers")))) {
            while (true) {
                Thread.sleep(200);
                if (streams.state() != KafkaStreams.State.RUNNING) {
                    continue;
                }
                var read = new HashMap<TopicPartition, OffsetSpec>();
                streams.metadataForLocalThreads().stream()
                        .flatMap(thread -> thread.activeTasks().stream())
                        .flatMap(task -> task.topicPartitions().stream())
                        .forEach(partition -> read.put(partition, OffsetSpec.latest()));
                // Commits first: what they produced is then below the ends.
                var committed = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
                var ends = admin.listOffsets(read).all().get();
                if (!read.isEmpty() && read.keySet().stream().allMatch(partition -> {
                    var position = committed.get(partition);
                    return (position == null ? 0 : position.offset()) == ends.get(partition).offset();
                })) {
                    return;
                }
            }
        }
    }
}
