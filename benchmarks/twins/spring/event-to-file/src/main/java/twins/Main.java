package twins;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.SYNC;
import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.math.BigDecimal;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import tools.jackson.databind.json.JsonMapper;

/** The event-to-file example: flights go through a second topic into one file each. */
@SpringBootApplication(proxyBeanMethods = false)
public class Main {
    record Flight(UUID id, String from, String to, int length, String airline, BigDecimal price) {}

    private final JsonMapper json;
    private final KafkaTemplate<byte[], byte[]> kafka;
    private final String topic;
    private final Path folder;

    Main(JsonMapper json, KafkaTemplate<byte[], byte[]> kafka,
            @Value("${DATASTREAMS_PREFIX}flight-topic") String topic, @Value("${FLIGHTS_DIR}") String folder) {
        this.json = json;
        this.kafka = kafka;
        this.topic = topic;
        this.folder = Path.of(folder);
    }

    static void main(String[] args) {
        SpringApplication.run(Main.class, args);
    }

    @KafkaListener(topics = "${DATASTREAMS_PREFIX}flight-source-topic", batch = "true",
            groupId = "${DATASTREAMS_PREFIX}forward")
    void forward(List<byte[]> values) {
        values.stream()
                .map(value -> json.readValue(value, Flight.class))
                .map(flight -> kafka.send(topic, flight.id().toString().getBytes(), json.writeValueAsBytes(flight)))
                .toList()
                .forEach(sent -> sent.join());
    }

    @KafkaListener(topics = "${DATASTREAMS_PREFIX}flight-topic", batch = "true")
    void write(List<byte[]> values) throws IOException {
        for (var value : values) {
            var flight = json.readValue(value, Flight.class);
            var partial = folder.resolve("." + flight.id());
            Files.write(partial, json.writeValueAsBytes(flight), CREATE, TRUNCATE_EXISTING, WRITE, SYNC);
            Files.move(partial, folder.resolve("Flight-" + flight.id()), ATOMIC_MOVE);
        }
        try (var directory = FileChannel.open(folder)) {
            directory.force(true);
        }
    }
}
