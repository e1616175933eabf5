import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * With the stock Java client: sends alarms in each compression, and one in a transaction that it aborts. Prints the
 * partition that it gives each key, and then each response. Arguments: brokers, source topic, sink topic, responses.
 */
public class Relay {
    public static void main(String[] args) throws Exception {
        int n = 0;
        for (String compression : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
            Map<String, Object> config = Map.of(
                "bootstrap.servers", args[0], "compression.type", compression, "transactional.id", args[1]);
            try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
                producer.initTransactions();
                producer.beginTransaction();
                producer.send(new ProducerRecord<>(args[1], "{\"host\": \"aborted\"}")).get();
                producer.abortTransaction();
                producer.beginTransaction();
                for (int i = 0; i < 4; i++) {
                    String host = "h\u00e9-" + n++;
                    var record = new ProducerRecord<>(args[1], host, "{\"host\": \"" + host + "\"}");
                    System.out.println("sent " + producer.send(record).get().partition() + " " + host);
                }
                producer.commitTransaction();
            }
        }
        Map<String, Object> config = Map.of(
            "bootstrap.servers", args[0], "group.id", args[2], "auto.offset.reset", "earliest",
            "isolation.level", "read_committed");
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[2]));
            for (int left = Integer.parseInt(args[3]); left > 0; ) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println("got " + record.partition() + " " + record.key() + " " + record.value());
                    left--;
                }
            }
        }
    }
}
