package twins;

import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import jakarta.annotation.PostConstruct;
import jakarta.annotation.PreDestroy;
import java.io.IOException;
import java.util.List;
import java.util.Properties;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.core.env.Environment;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.stereotype.Component;

/** Embedded Debezium. A batch is acknowledged once Kafka has all of it. */
@Component
@ConditionalOnBooleanProperty(name = "capture", matchIfMissing = true)
class Capture implements DebeziumEngine.ChangeConsumer<ChangeEvent<byte[], byte[]>> {
    private final KafkaTemplate<byte[], byte[]> kafka;
    private final String topic;
    private final DebeziumEngine<ChangeEvent<byte[], byte[]>> engine;

    Capture(KafkaTemplate<byte[], byte[]> kafka, Environment environment,
            @Value("${DATASTREAMS_PREFIX}orderproduct-topic") String topic) {
        this.kafka = kafka;
        this.topic = topic;
        var settings = new Properties();
        settings.putAll(Binder.get(environment).bind("debezium", Bindable.mapOf(String.class, String.class)).get());
        this.engine = DebeziumEngine.create(JsonByteArray.class).using(settings).notifying(this).build();
    }

    @PostConstruct
    void start() {
        Thread.ofPlatform().name("debezium").start(engine);
    }

    @PreDestroy
    void stop() throws IOException {
        engine.close();
    }

    @Override
    public void handleBatch(List<ChangeEvent<byte[], byte[]>> changes,
            DebeziumEngine.RecordCommitter<ChangeEvent<byte[], byte[]>> committer) throws InterruptedException {
        changes.stream()
                .map(change -> kafka.send(topic, change.key(), change.value()))
                .toList()
                .forEach(sent -> sent.join());
        for (var change : changes) {
            committer.markProcessed(change);
        }
        committer.markBatchFinished();
    }
}
