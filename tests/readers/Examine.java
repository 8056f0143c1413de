import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;

/** {@code Examine PREFIX PATIENT CLASS...} runs a patient, and then writes a heap dump and each class's {@code GC.why_alive}. */
public class Examine {
    public static void main(String[] arguments) throws Exception {
        Class.forName(arguments[1]).getMethod("main", String[].class).invoke(null, (Object) new String[0]);
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(arguments[0] + ".hprof", true);
        for (int i = 2; i < arguments.length; i++) {
            var jcmd = Path.of(System.getProperty("java.home"), "bin", "jcmd").toString();
            var command = new ProcessBuilder(jcmd, "" + ProcessHandle.current().pid(), "GC.why_alive", arguments[i]);
            command.redirectOutput(Path.of(arguments[0] + "." + arguments[i]).toFile()).start().waitFor();
        }
    }
}
