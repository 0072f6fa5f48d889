package twins;

import jakarta.xml.bind.annotation.XmlRootElement;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.ws.server.endpoint.annotation.Endpoint;
import org.springframework.ws.server.endpoint.annotation.PayloadRoot;
import org.springframework.ws.server.endpoint.annotation.RequestPayload;
import org.springframework.ws.server.endpoint.annotation.ResponsePayload;
import tools.jackson.databind.json.JsonMapper;

/** Answers only once Kafka has the record. */
@Endpoint
public class Countries {
    static final String NAMESPACE = "http://www.baeldung.com/springsoap/gen";

    @XmlRootElement(name = "getCountryRequest")
    public static class Request {
        public String name;
    }

    @XmlRootElement(name = "getCountryResponse")
    public static class Response {
        public Country country;
    }

    private final JsonMapper json;
    private final KafkaTemplate<byte[], byte[]> kafka;
    private final String topic;

    Countries(JsonMapper json, KafkaTemplate<byte[], byte[]> kafka,
            @Value("${DATASTREAMS_PREFIX}country-topic") String topic) {
        this.json = json;
        this.kafka = kafka;
        this.topic = topic;
    }

    @PayloadRoot(namespace = NAMESPACE, localPart = "getCountryRequest")
    @ResponsePayload
    public Response getCountry(@RequestPayload Request request) {
        var response = new Response();
        response.country = switch (request.name) {
            case "Spain" -> Country.of(request.name, 46704314, "Madrid", "EUR");
            case "Poland" -> Country.of(request.name, 38186860, "Warsaw", "PLN");
            case "United Kingdom" -> Country.of(request.name, 63705000, "London", "GBP");
            default -> throw new IllegalArgumentException("No country is named " + request.name);
        };
        kafka.send(topic, response.country.id.toString().getBytes(), json.writeValueAsBytes(response.country)).join();
        return response;
    }
}
