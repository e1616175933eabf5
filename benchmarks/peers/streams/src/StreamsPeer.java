import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.module.blackbird.BlackbirdModule;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams, with deadlines fired by a hand-written watermark. */
public class StreamsPeer {
    static final Map<String, String> GIVEN = System.getenv();
    static final int SOURCES = Integer.parseInt(GIVEN.get("PEER_PARTITIONS"));
    static final long SWEEP_MS = 5_000;
    static final ObjectMapper JSON = new ObjectMapper().registerModule(new BlackbirdModule())
        .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES).setDefaultPropertyInclusion(JsonInclude.Include.NON_NULL);

    public static class Envelope { public String type; public Data data; }

    /** Only the attributes that the rules read. */
    public static class Data { public String jobId, host, orderId; public int value; }

    public record Response(String type, Map<String, Object> data) {}

    static <T> Serde<T> json(Class<T> type) {
        ObjectReader reader = JSON.readerFor(type);
        return Serdes.serdeFrom((topic, value) -> {
            try { return JSON.writeValueAsBytes(value); } catch (IOException error) { throw new UncheckedIOException(error); }
        }, (topic, bytes) -> {
            try { return reader.readValue(bytes); } catch (IOException error) { throw new UncheckedIOException(error); }
        });
    }

    static void respond(KStream<String, Response> responses) {
        responses.to(GIVEN.get("PEER_OUTPUT"), Produced.with(Serdes.String(), json(Response.class)));
    }

    static void simple(KStream<String, Envelope> events, int rule) {
        String type = "T" + rule;
        respond(events.filter((key, e) -> e.type.equals(type) && e.data.value > 990 && !e.data.host.equals("h0"))
            .mapValues(e -> new Response("Alert", Map.of("jobId", e.data.jobId, "rule", rule))));
    }

    /** What crosses the shuffle, under the key orderId. */
    public record Step(String type, int source) {}

    static void deadline(StreamsBuilder builder, KStream<String, Envelope> events, boolean isOnDisk) {
        var store = isOnDisk ? Stores.persistentKeyValueStore("open") : Stores.inMemoryKeyValueStore("open");
        builder.addStateStore(Stores.keyValueStoreBuilder(store, Serdes.String(), Serdes.Long()));
        Repartitioned<String, Step> shuffle = Repartitioned.with(Serdes.String(), json(Step.class));
        shuffle = shuffle.withStreamPartitioner((topic, key, step, count) -> Optional.of(step.type.equals("End")
            ? IntStream.range(0, count).boxed().collect(Collectors.toSet()) : Set.of(Math.floorMod(key.hashCode(), count))));
        respond(events.process(Tag::new).repartition(shuffle).process(ByWatermark::new, "open"));
    }

    static class Tag extends ContextualProcessor<String, Envelope, String, Step> {
        @Override public void process(Record<String, Envelope> record) {
            Step step = new Step(record.value().type, context().taskId().partition());
            context().forward(new Record<>(record.value().data.orderId, step, record.timestamp()));
        }
    }

    /** The store holds the time of whichever event came first, negated for a shipment: the two may arrive in either order. */
    abstract static class Deadline extends ContextualProcessor<String, Step, String, Response> {
        KeyValueStore<String, Long> open;

        @Override public void init(ProcessorContext<String, Response> context) {
            super.init(context);
            open = context.getStateStore("open");
        }

        @Override public void process(Record<String, Step> record) {
            if (record.value().type.equals("End")) return;
            long time = record.value().type.equals("OrderPlaced") ? record.timestamp() : -record.timestamp();
            Long other = open.get(record.key());
            open.put(record.key(), other == null ? time : null);
            if (other != null && -(time + other) > 60_000) overdue(record.key(), Math.max(time, other));
        }

        void sweep(long now) {
            try (var entries = open.all()) {
                entries.forEachRemaining(entry -> {
                    if (Math.abs(entry.value) + 60_000 >= now) return;
                    open.put(entry.key, null);
                    if (entry.value > 0) overdue(entry.key, entry.value);
                });
            }
        }

        void overdue(String order, long placed) {
            context().forward(new Record<>(order, new Response("Overdue", Map.of("orderId", order)), placed + 60_000));
        }
    }

    /** Time is the least of the latest times of the input partitions. After a restart it is learnt again. */
    static class ByWatermark extends Deadline {
        final long[] latest = new long[SOURCES];
        long swept, first = Long.MAX_VALUE;

        @Override public void process(Record<String, Step> record) {
            super.process(record);
            latest[record.value().source] = record.timestamp();
            long now = Long.MAX_VALUE;
            for (long time : latest) now = Math.min(now, time);
            first = Math.min(first, record.timestamp());
            if (now >= swept + SWEEP_MS && now - first > 60_000) sweep(swept = now);
        }
    }

    public static void main(String[] args) {
        StreamsBuilder builder = new StreamsBuilder();
        KStream<String, Envelope> events = builder.stream(GIVEN.get("PEER_INPUT"), Consumed.with(Serdes.String(), json(Envelope.class)));
        if (GIVEN.get("PEER_WORKLOAD").equals("simple")) IntStream.range(0, 10).forEach(rule -> simple(events, rule));
        else deadline(builder, events, args[0].equals("rocksdb"));

        Properties config = new Properties();
        config.put("bootstrap.servers", GIVEN.get("PEER_BROKERS"));
        config.put("application.id", GIVEN.get("PEER_GROUP"));
        config.put("state.dir", GIVEN.get("PEER_STATE"));
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("commit.interval.ms", "1000");
        config.put("num.stream.threads", "1");
        config.put("enable.metrics.push", "false");
        config.put("producer.batch.size", "131072");
        config.put("producer.compression.type", "lz4");
        new KafkaStreams(builder.build(), config).start();
    }
}
