import java.io.File;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/**
 * Runs scripts on Flink clusters inside this process: FlinkAnswers SCRIPTS.json
 *
 * <p>The file holds a list of {"settings": {...}, "statements": [...]}. For each, one line of JSON
 * is printed: the "changes" of its last statement as [kind, row], or an "error".
 */
public final class FlinkAnswers {
    /** Around a watermark, it holds each row until the job has digested the one before. */
    public static final class Paced extends ScalarFunction {
        private boolean hasStarted;

        public @DataTypeHint("TIMESTAMP(3)") LocalDateTime eval(
                @DataTypeHint("TIMESTAMP(3)") LocalDateTime time) throws InterruptedException {
            Thread.sleep(hasStarted ? 250 : 3000);
            hasStarted = true;
            return time;
        }
    }

    public static void main(String[] arguments) throws Exception {
        ObjectMapper json = new ObjectMapper();
        PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        for (JsonNode script : json.readTree(new File(arguments[0]))) {
            Map<String, Object> answer;
            try {
                answer = Map.of("changes", changesOf(execute(script)));
            } catch (Exception | AssertionError failure) {
                answer = Map.of("error", describe(failure));
            }
            answers.println(json.writeValueAsString(answer));
        }
        System.exit(0);
    }

    private static TableResult execute(JsonNode script) throws Exception {
        Configuration settings = new Configuration();
        script.get("settings")
                .fields()
                .forEachRemaining(pair -> settings.setString(pair.getKey(), pair.getValue().asText()));
        TableEnvironment tables = TableEnvironment.create(settings);
        tables.createTemporarySystemFunction("PACED", Paced.class);
        TableResult result = null;
        for (JsonNode statement : script.get("statements")) {
            if (result != null) result.await();
            result = tables.executeSql(statement.asText());
        }
        return result;
    }

    private static List<Object> changesOf(TableResult result) throws Exception {
        List<String> names = result.getResolvedSchema().getColumnNames();
        List<Object> changes = new ArrayList<>();
        try (CloseableIterator<Row> rows = result.collect()) {
            while (rows.hasNext()) {
                Row row = rows.next();
                Map<String, Object> record = new LinkedHashMap<>();
                for (int i = 0; i < names.size(); i++) record.put(names.get(i), plain(row.getField(i)));
                changes.add(List.of(row.getKind().shortString(), record));
            }
        }
        return changes;
    }

    /** Only values that JSON can hold in just one way. */
    private static Object plain(Object value) {
        if (value instanceof Object[] array) {
            List<Object> elements = new ArrayList<>();
            for (Object element : array) elements.add(plain(element));
            return elements;
        }
        if (value instanceof Map<?, ?> map) {
            Map<String, Object> entries = new LinkedHashMap<>();
            map.forEach((key, element) -> entries.put(String.valueOf(key), plain(element)));
            return entries;
        }
        if (value instanceof Float single) return single.doubleValue();
        if (value instanceof Byte || value instanceof Short) return ((Number) value).intValue();
        if (value == null || value instanceof String || value instanceof Boolean) return value;
        if (value instanceof Integer || value instanceof Long || value instanceof Double) return value;
        throw new IllegalArgumentException(
                "cast the result's " + value.getClass().getSimpleName() + " to STRING");
    }

    private static String describe(Throwable failure) {
        while (failure.getCause() != null) failure = failure.getCause();
        return failure.toString();
    }
}
