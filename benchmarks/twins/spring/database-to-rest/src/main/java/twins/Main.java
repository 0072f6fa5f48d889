package twins;

import java.util.Map;
import org.apache.hc.client5.http.impl.classic.HttpClients;
import org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManagerBuilder;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.http.MediaType;
import org.springframework.http.client.HttpComponentsClientHttpRequestFactory;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.web.client.RestClient;
import tools.jackson.databind.json.JsonMapper;

/** The database-to-rest example: a listener per partition, and one POST per change. */
@SpringBootApplication(proxyBeanMethods = false)
public class Main {
    private final JsonMapper json;
    private final RestClient rest;

    Main(JsonMapper json, RestClient.Builder builder, @Value("${REST_ENDPOINT_URL}") String url) {
        this.json = json;
        // The default of five connections would make six listeners wait for each other.
        var pool = PoolingHttpClientConnectionManagerBuilder.create().setMaxConnPerRoute(25).build();
        var client = HttpClients.custom().setConnectionManager(pool)
                .disableCookieManagement().disableContentCompression().disableRedirectHandling().build();
        this.rest = builder.requestFactory(new HttpComponentsClientHttpRequestFactory(client))
                .baseUrl(url + "/rest/orderproduct").build();
    }

    static void main(String[] args) {
        SpringApplication.run(Main.class, args);
    }

    @KafkaListener(topics = "${DATASTREAMS_PREFIX}orderproduct-topic")
    void deliver(ConsumerRecord<String, byte[]> record) {
        if (record.value() == null) {
            return;
        }
        rest.post()
                .contentType(MediaType.APPLICATION_JSON)
                .header("Idempotency-Key", record.partition() + "-" + record.offset())
                .body(json.writeValueAsBytes(Map.of("payload", json.readTree(record.value()))))
                .retrieve()
                .toBodilessEntity();
    }
}
