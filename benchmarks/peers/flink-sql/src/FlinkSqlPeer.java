import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** Flink SQL in an embedded cluster, on the query that Rejoinder gets. Its settings are those of FlinkPeer. */
public class FlinkSqlPeer {
    static final String INPUT = """
        CREATE TABLE input (
          `type` STRING, data ROW<%s>,
          ROWTIME TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
          WATERMARK FOR ROWTIME AS ROWTIME - INTERVAL '0.001' SECOND)
        WITH (
          'connector' = 'kafka', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset',
          'topic' = '%s', 'properties.bootstrap.servers' = '%s', 'properties.group.id' = '%s',
          'properties.isolation.level' = 'read_committed', 'properties.enable.metrics.push' = 'false')""";

    /** Only the attributes that the queries read. */
    static final Map<String, String> ATTRIBUTES = Map.of(
        "jobs", "jobId STRING, host STRING, agent STRING, `value` INT",
        "orders", "orderId STRING, items INT, parcels INT");

    static final Map<String, List<String>> VIEWS = Map.of(
        "jobs", List.of("Job AS SELECT data.jobId, data.host, data.agent, data.`value`, ROWTIME FROM input WHERE `type` <> 'End'"),
        "orders", List.of(
            "OrderPlaced AS SELECT data.orderId, data.items, ROWTIME FROM input WHERE `type` = 'OrderPlaced'",
            "OrderShipped AS SELECT data.orderId, data.parcels, ROWTIME FROM input WHERE `type` = 'OrderShipped'"));

    public static void main(String[] args) throws Exception {
        Map<String, String> given = System.getenv();
        String stream = given.get("PEER_STREAM"), brokers = given.get("PEER_BROKERS"), group = given.get("PEER_GROUP");
        String ports = "19400-19499";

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
        StreamTableEnvironment tables = StreamTableEnvironment.create(StreamExecutionEnvironment.createLocalEnvironment(1, config));

        tables.executeSql(INPUT.formatted(ATTRIBUTES.get(stream), given.get("PEER_INPUT"), brokers, group));
        for (String view : VIEWS.get(stream)) tables.executeSql("CREATE TEMPORARY VIEW " + view);
        TableDescriptor output = TableDescriptor.forConnector("kafka").format("json")
            .option("json.timestamp-format.standard", "ISO-8601")
            .option("topic", given.get("PEER_OUTPUT")).option("properties.bootstrap.servers", brokers)
            .option("sink.delivery-guarantee", "exactly-once").option("sink.transactional-id-prefix", group)
            .option("sink.transaction-naming-strategy", "POOLING").option("properties.transaction.timeout.ms", "600000")
            .option("properties.linger.ms", "100").option("properties.enable.metrics.push", "false").build();
        tables.sqlQuery(given.get("PEER_QUERY")).executeInsert(output).await();
    }
}
