import com.espertech.esper.common.client.configuration.Configuration;
import com.espertech.esper.compiler.client.CompilerArguments;
import com.espertech.esper.compiler.client.EPCompilerProvider;
import com.espertech.esper.runtime.client.EPEventService;
import com.espertech.esper.runtime.client.EPRuntime;
import com.espertech.esper.runtime.client.EPRuntimeProvider;
import com.espertech.esper.runtime.client.EPStatement;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.module.blackbird.BlackbirdModule;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Esper inside a hand-written Kafka loop. One process reads every partition and merges them by time, so there is no shuffle.
 * Responses and offsets commit together, but Esper's state is only in memory: a crash forgets the open orders.
 */
public class EsperPeer {
    static final ObjectMapper JSON = new ObjectMapper().registerModule(new BlackbirdModule())
        .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

    static final String SIMPLE = "select jobId, %1$d as rule from T%1$d(value > 990, host != 'h0');";
    static final String DEADLINE = """
        select p.orderId as orderId, %d as rule from pattern [
          every p=OrderPlaced -> (timer:interval(%d msec) and not OrderShipped(orderId = p.orderId))];
        """;

    public static class Envelope { public String type; public Event data; }

    /** Only the attributes that the rules read. */
    public static class Event {
        public String jobId, host, orderId, region;
        public int value;

        public String getJobId() { return jobId; }
        public String getHost() { return host; }
        public String getOrderId() { return orderId; }
        public String getRegion() { return region; }
        public int getValue() { return value; }
    }

    static String rules(String workload) {
        StringBuilder text = new StringBuilder();
        for (int rule = 0; rule < (workload.equals("deadline") ? 1 : 10); rule++) text.append(switch (workload) {
            case "simple" -> SIMPLE.formatted(rule);
            case "lengths10" -> DEADLINE.formatted(rule, 59_101 + 200 * rule);
            default -> DEADLINE.formatted(rule, 60_001);
        });
        return text.toString();
    }

    /** The queue whose head is earliest, or null while any queue is empty. */
    static ArrayDeque<ConsumerRecord<byte[], byte[]>> earliest(List<ArrayDeque<ConsumerRecord<byte[], byte[]>>> queues) {
        var best = queues.get(0);
        for (var queue : queues) {
            if (queue.isEmpty()) return null;
            if (queue.peek().timestamp() < best.peek().timestamp()) best = queue;
        }
        return best;
    }

    static byte[] encode(Object response) {
        try { return JSON.writeValueAsBytes(response); } catch (IOException error) { throw new UncheckedIOException(error); }
    }

    public static void main(String[] args) throws Exception {
        Map<String, String> given = System.getenv();
        String input = given.get("PEER_INPUT"), output = given.get("PEER_OUTPUT"), workload = given.get("PEER_WORKLOAD");
        boolean timed = !workload.equals("simple");
        var consumer = new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", given.get("PEER_BROKERS"),
            "group.id", given.get("PEER_GROUP"), "auto.offset.reset", "earliest", "enable.auto.commit", false,
            "isolation.level", "read_committed", "enable.metrics.push", false), new ByteArrayDeserializer(), new ByteArrayDeserializer());
        var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", given.get("PEER_BROKERS"),
            "transactional.id", given.get("PEER_GROUP"), "linger.ms", 100, "enable.metrics.push", false),
            new ByteArraySerializer(), new ByteArraySerializer());

        Configuration config = new Configuration();
        for (String type : "OrderPlaced OrderShipped End T0 T1 T2 T3 T4 T5 T6 T7 T8 T9".split(" "))
            config.getCommon().addEventType(type, Event.class);
        config.getRuntime().getThreading().setInternalTimerEnabled(false);
        config.getRuntime().getThreading().setListenerDispatchPreserveOrder(false);
        config.getRuntime().getExecution().setDisableLocking(true);
        EPRuntime runtime = EPRuntimeProvider.getDefaultRuntime(config);
        EPEventService engine = runtime.getEventService();
        engine.advanceTime(0);
        var compiled = EPCompilerProvider.getCompiler().compile(rules(workload), new CompilerArguments(config));
        for (EPStatement statement : runtime.getDeploymentService().deploy(compiled).getStatements())
            statement.addListener((hits, old, from, owner) -> {
                for (var hit : hits) producer.send(new ProducerRecord<>(output,
                    encode(Map.of("type", timed ? "Overdue" : "Alert", "data", hit.getUnderlying()))));
            });

        long[] next = new long[Integer.parseInt(given.get("PEER_PARTITIONS"))];
        List<ArrayDeque<ConsumerRecord<byte[], byte[]>>> queues = new ArrayList<>();
        while (queues.size() < next.length) queues.add(new ArrayDeque<>());
        ObjectReader envelopes = JSON.readerFor(Envelope.class);
        consumer.subscribe(List.of(input));
        producer.initTransactions();
        for (long now = 0;;) {
            producer.beginTransaction();
            for (long until = System.currentTimeMillis() + 1000; System.currentTimeMillis() < until;) {
                for (var record : consumer.poll(Duration.ofMillis(100))) queues.get(timed ? record.partition() : 0).add(record);
                for (ArrayDeque<ConsumerRecord<byte[], byte[]>> queue; (queue = earliest(timed ? queues : queues.subList(0, 1))) != null;) {
                    var record = queue.poll();
                    if (timed && record.timestamp() > now) engine.advanceTime(now = record.timestamp());
                    Envelope envelope = envelopes.readValue(record.value());
                    engine.sendEventBean(envelope.data, envelope.type);
                    next[record.partition()] = record.offset() + 1;
                }
            }
            Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
            for (int n = 0; n < next.length; n++) if (next[n] > 0) offsets.put(new TopicPartition(input, n), new OffsetAndMetadata(next[n]));
            if (!offsets.isEmpty()) producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
            producer.commitTransaction();
        }
    }
}
