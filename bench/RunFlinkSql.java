import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs scripts, each on a Flink cluster inside this process: RunFlinkSql [KEY=VALUE ...]
 *
 * <p>Each line of standard input is the path of a script, and is answered by a line "done". What a
 * script prints goes to its path with ".out" added.
 */
public final class RunFlinkSql {
    public static void main(String[] arguments) throws Exception {
        Configuration settings = new Configuration();
        for (String argument : arguments) {
            String[] pair = argument.split("=", 2);
            settings.setString(pair[0], pair[1]);
        }
        PrintStream replies = System.out;
        BufferedReader scripts = new BufferedReader(new InputStreamReader(System.in));
        try {
            for (String script; (script = scripts.readLine()) != null; replies.println("done")) {
                run(script, settings);
            }
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private static void run(String script, Configuration settings) throws Exception {
        try (PrintStream printed = new PrintStream(script + ".out", StandardCharsets.UTF_8)) {
            System.setOut(printed);
            TableEnvironment tables = TableEnvironment.create(settings.clone());
            for (String statement : Files.readString(Path.of(script)).split(";\\s*\n")) {
                tables.executeSql(statement).await();
            }
        }
    }
}
