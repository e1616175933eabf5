import java.nio.file.*;
import java.time.*;
import java.util.*;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.*;
import org.apache.flink.table.api.*;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/** Runs each job of a JSON file as a stream, and prints a line of JSON with its changes or its error. */
public class RunQueries {
    public static void main(String[] arguments) throws Exception {
        ObjectMapper json = new ObjectMapper();
        for (JsonNode job : json.readTree(Files.readString(Path.of(arguments[0])))) {
            Map<String, Object> answer = new HashMap<>(Map.of("name", job.get("name").asText()));
            try {
                answer.put("changes", changesOf(job));
            } catch (Throwable error) {
                while (error.getCause() != null) error = error.getCause();
                answer.put("error", error.toString());
            }
            System.out.println(json.writeValueAsString(answer));
        }
        System.exit(0);
    }

    static List<Object> changesOf(JsonNode job) throws Exception {
        TableEnvironment tables = TableEnvironment.create(EnvironmentSettings.inStreamingMode());
        tables.getConfig().set("parallelism.default", "1").set("rest.bind-address", "127.0.0.1");
        job.get("settings").fields().forEachRemaining(one -> tables.getConfig().set(one.getKey(), one.getValue().asText()));
        for (JsonNode statement : job.get("tables")) tables.executeSql(statement.asText());
        List<Object> changes = new ArrayList<>();
        try (CloseableIterator<Row> rows = tables.executeSql(job.get("query").asText()).collect()) {
            rows.forEachRemaining(row -> {
                List<Object> change = new ArrayList<>(List.of(row.getKind().shortString()));
                for (int at = 0; at < row.getArity(); at++) change.add(plain(row.getField(at), tables.getConfig().getLocalTimeZone()));
                changes.add(change);
            });
        }
        return changes;
    }

    /** A time becomes microseconds since 1970, and a date days. */
    static Object plain(Object value, ZoneId zone) {
        if (value instanceof LocalDateTime local) value = local.atZone(zone).toInstant();
        if (value instanceof Instant time) return time.getEpochSecond() * 1_000_000 + time.getNano() / 1000;
        if (value instanceof LocalDate day) return day.toEpochDay();
        if (value instanceof Duration length) return length.toNanos() / 1000;
        if (value instanceof Object[] items) return Arrays.stream(items).map(item -> plain(item, zone)).toList();
        return value;
    }
}
