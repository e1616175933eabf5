import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.apicurio.registry.utils.converter.avro.AvroData;
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Properties;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/** Runs a connector whose settings are the arguments, and prints each record as three converters write it. */
public class Capture {
    static final ObjectMapper JSON = new ObjectMapper();
    static final JsonConverter WRAPPED = converter(true);
    static final JsonConverter PLAIN = converter(false);
    static final AvroData AVRO = new AvroData(100);

    public static void main(String[] settings) {
        Properties properties = new Properties();
        for (String setting : settings) {
            String[] parts = setting.split("=", 2);
            properties.setProperty(parts[0], parts[1]);
        }
        DebeziumEngine.create(Connect.class)
            .using(properties)
            .notifying(change -> print(change.value()))
            .using((succeeded, message, error) -> {
                System.err.println(message);
                if (error != null) error.printStackTrace();
                Runtime.getRuntime().halt(1);
            })
            .build()
            .run();
    }

    static JsonConverter converter(boolean withSchemas) {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", withSchemas), false);
        return converter;
    }

    static void print(SourceRecord record) {
        ObjectNode line = JSON.createObjectNode().put("topic", record.topic());
        if (record.key() != null) convert(line.putObject("key"), record.keySchema(), record.key());
        if (record.value() != null) convert(line.putObject("value"), record.valueSchema(), record.value());
        System.out.println(line);
    }

    static void convert(ObjectNode forms, Schema schema, Object value) {
        forms.put("wrapped", new String(WRAPPED.fromConnectData("", schema, value), StandardCharsets.UTF_8));
        forms.put("plain", new String(PLAIN.fromConnectData("", schema, value), StandardCharsets.UTF_8));
        var written = AVRO.fromConnectSchema(schema);
        var data = new ByteArrayOutputStream();
        try {
            var encoder = EncoderFactory.get().directBinaryEncoder(data, null);
            new GenericDatumWriter<Object>(written).write(AVRO.fromConnectData(schema, value), encoder);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        forms.put("avro", data.toByteArray()).put("avsc", written.toString());
    }
}
