package twins;

import jakarta.persistence.EntityManager;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.UUID;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.core.io.ClassPathResource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.ws.config.annotation.WsConfigurer;
import org.springframework.ws.server.EndpointInterceptor;
import org.springframework.ws.soap.server.endpoint.interceptor.PayloadValidatingInterceptor;
import tools.jackson.databind.json.JsonMapper;

/** The soap-to-db example: a SOAP call becomes a record, and the record a row. */
@SpringBootApplication(proxyBeanMethods = false)
public class Main {
    static void main(String[] args) {
        SpringApplication.run(Main.class, args);
    }

    @Bean
    PayloadValidatingInterceptor validator() {
        var validator = new PayloadValidatingInterceptor();
        validator.setSchema(new ClassPathResource("countries.xsd"));
        return validator;
    }

    @Bean
    WsConfigurer validation(PayloadValidatingInterceptor validator) {
        return new WsConfigurer() {
            @Override
            public void addInterceptors(List<EndpointInterceptor> interceptors) {
                interceptors.add(validator);
            }
        };
    }

    @Component
    static class Rows {
        private final JsonMapper json;
        private final EntityManager entities;

        Rows(JsonMapper json, EntityManager entities) {
            this.json = json;
            this.entities = entities;
        }

        /** Upserts, so a redelivery does no harm, with one SELECT a batch where saveAll makes one a row. */
        @KafkaListener(topics = "${DATASTREAMS_PREFIX}country-topic", batch = "true")
        @Transactional
        public void save(List<byte[]> values) {
            var countries = new LinkedHashMap<UUID, Country>();
            for (var value : values) {
                var country = json.readValue(value, Country.class);
                countries.put(country.id, country);
            }
            entities.createNativeQuery("select * from country where id = any(?)", Country.class)
                    .setParameter(1, countries.keySet().toArray(UUID[]::new))
                    .getResultList()
                    .forEach(stored -> entities.merge(countries.remove(((Country) stored).id)));
            countries.values().forEach(entities::persist);
        }
    }
}
