import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.module.blackbird.BlackbirdModule;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** Flink in an embedded cluster. The argument is "cep" (the CEP library) or "plain" (DataStream operators only). */
public class FlinkPeer {
    static final ObjectMapper JSON = new ObjectMapper().registerModule(new BlackbirdModule())
        .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
    static final ObjectReader ENVELOPES = JSON.readerFor(Envelope.class);

    public static class Envelope { public String type; public Event data; }

    /** Only the attributes that the rules read. */
    public static class Event { public String type, jobId, host, orderId, region; public int value; }

    public static class Response {
        public String type, field, id;
        public int rule;

        static Response of(String type, String field, String id, int rule) {
            Response response = new Response();
            response.type = type;
            response.field = field;
            response.id = id;
            response.rule = rule;
            return response;
        }
    }

    static DataStream<Response> simple(DataStream<Event> events, int rule, boolean cep) {
        String type = "T" + rule;
        DataStream<Event> hits = events.filter(e -> e.type.equals(type) && (cep || e.value > 990 && !e.host.equals("h0")));
        if (!cep) return hits.map(e -> Response.of("Alert", "jobId", e.jobId, rule));
        Pattern<Event, ?> pattern = Pattern.<Event>begin("job").where(SimpleCondition.of(e -> e.value > 990 && !e.host.equals("h0")));
        return CEP.pattern(hits, pattern).inProcessingTime()
            .select(match -> Response.of("Alert", "jobId", match.get("job").get(0).jobId, rule), Types.POJO(Response.class));
    }

    static DataStream<Response> deadline(DataStream<Event> events, int rule, long allowedMs) {
        Pattern<Event, ?> pattern = Pattern.<Event>begin("placed").where(SimpleCondition.of(e -> e.type.equals("OrderPlaced")))
            .notFollowedBy("shipped").where(SimpleCondition.of(e -> e.type.equals("OrderShipped")))
            .within(Duration.ofMillis(allowedMs + 1));
        return CEP.pattern(events.keyBy(e -> e.orderId), pattern)
            .select(match -> Response.of("Overdue", "orderId", match.get("placed").get(0).orderId, rule), Types.POJO(Response.class));
    }

    /** The state is the time of whichever event came first, negated for a shipment: the two may arrive in either order. */
    static class Deadline extends KeyedProcessFunction<String, Event, Response> {
        transient ValueState<Long> first;

        @Override public void open(OpenContext context) {
            first = getRuntimeContext().getState(new ValueStateDescriptor<>("first", Types.LONG));
        }

        @Override public void processElement(Event event, Context context, Collector<Response> out) throws IOException {
            long time = event.type.equals("OrderPlaced") ? context.timestamp() : -context.timestamp();
            Long other = first.value();
            if (other == null) {
                first.update(time);
                context.timerService().registerEventTimeTimer(Math.abs(time) + 60_000);
                return;
            }
            first.clear();
            context.timerService().deleteEventTimeTimer(Math.abs(other) + 60_000);
            if (-(time + other) > 60_000) out.collect(Response.of("Overdue", "orderId", event.orderId, 0));
        }

        @Override public void onTimer(long time, OnTimerContext context, Collector<Response> out) throws IOException {
            if (first.value() > 0) out.collect(Response.of("Overdue", "orderId", context.getCurrentKey(), 0));
            first.clear();
        }
    }

    static class Decoder extends AbstractDeserializationSchema<Event> {
        @Override public Event deserialize(byte[] bytes) throws IOException {
            Envelope envelope = ENVELOPES.readValue(bytes);
            envelope.data.type = envelope.type;
            return envelope.data;
        }
    }

    static class Encoder implements SerializationSchema<Response> {
        @Override public byte[] serialize(Response r) {
            try {
                return JSON.writeValueAsBytes(Map.of("type", r.type, "data", Map.of(r.field, r.id, "rule", r.rule)));
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Map<String, String> given = System.getenv();
        String workload = given.get("PEER_WORKLOAD"), ports = "19400-19499";
        boolean cep = args[0].equals("cep");

        Configuration config = new Configuration();
        for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host",
                                  "taskmanager.host", "taskmanager.bind-host")) config.setString(key, "127.0.0.1");
        config.setString("rest.bind-port", ports);
        config.setString("blob.server.port", ports);
        config.setString("io.tmp.dirs", given.get("PEER_STATE"));
        config.setString("state.backend.type", "hashmap");
        config.setString("execution.checkpointing.dir", "file://" + given.get("PEER_STATE") + "/checkpoints");
        config.setString("execution.checkpointing.interval", "1 s");
        config.setString("restart-strategy.type", "none");
        config.setString("pipeline.object-reuse", "true");
        config.setString("pipeline.generic-types", "false");
        StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(1, config);

        KafkaSource<Event> source = KafkaSource.<Event>builder().setBootstrapServers(given.get("PEER_BROKERS"))
            .setTopics(given.get("PEER_INPUT")).setGroupId(given.get("PEER_GROUP")).setStartingOffsets(OffsetsInitializer.earliest())
            .setProperty("isolation.level", "read_committed").setProperty("enable.metrics.push", "false")
            .setValueOnlyDeserializer(new Decoder()).build();
        DataStream<Event> events = env.fromSource(source,
            workload.equals("simple") ? WatermarkStrategy.noWatermarks() : WatermarkStrategy.forMonotonousTimestamps(), "input");

        List<DataStream<Response>> rules = new ArrayList<>();
        for (int rule = 0; rule < (workload.equals("deadline") ? 1 : 10); rule++) {
            String digit = Integer.toString(rule);
            rules.add(switch (workload) {
                case "simple" -> simple(events, rule, cep);
                case "lengths10" -> deadline(events, rule, 59_100 + 200 * rule);
                default -> cep ? deadline(events, rule, 60_000) : events.keyBy(e -> e.orderId).process(new Deadline());
            });
        }
        rules.stream().reduce(DataStream::union).get().sinkTo(KafkaSink.<Response>builder().setBootstrapServers(given.get("PEER_BROKERS"))
            .setRecordSerializer(KafkaRecordSerializationSchema.<Response>builder()
                .setTopic(given.get("PEER_OUTPUT")).setValueSerializationSchema(new Encoder()).build())
            .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE).setTransactionalIdPrefix(given.get("PEER_GROUP"))
            .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING).setProperty("transaction.timeout.ms", "600000")
            .setProperty("linger.ms", "100").setProperty("enable.metrics.push", "false").build());
        env.execute(workload);
    }
}
