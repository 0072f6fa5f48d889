package twins;

import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import tools.jackson.databind.json.JsonMapper;

class Json {
    private static final JsonMapper MAPPER = JsonMapper.shared();

    static <T> Serde<T> of(Class<T> type) {
        var reader = MAPPER.readerFor(type);
        var writer = MAPPER.writerFor(type);
        return Serdes.<T>serdeFrom(
                (_, value) -> value == null ? null : writer.writeValueAsBytes(value),
                (_, data) -> data == null ? null : reader.<T>readValue(data));
    }
}
