import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Writes the class {@code Giant}, whose methods are each large in a way that strains a compiler: {@code Giants FOLDER}. */
public final class Giants {
    private static String times(int count, IntFunction<String> text) {
        return IntStream.range(0, count).mapToObj(text).collect(Collectors.joining("\n"));
    }

    private static String withVariables(int count, String statements) {
        return times(count, i -> "int v" + i + " = a[" + i % 64 + "];") + statements + times(count, i -> "n ^= v" + i + ";");
    }

    public static void main(String[] args) {
        Map<String, String> bodies = new LinkedHashMap<>();
        bodies.put("straight", times(7000, i -> "n = n * 31 + " + i % 100 + ";"));
        bodies.put("branches", times(4000, i -> "if ((n & " + (1 << i % 7) + ") == 0) n += " + i % 100 + ";"));
        bodies.put("cases", "switch (n * 97 % 4000) {" + times(4000, i -> "case " + i + ": n += " + i % 90 + "; break;") + "}");
        bodies.put("accesses", times(5000, i -> "a[n & 63] += " + i % 100 + ";"));
        bodies.put("liveVariables", withVariables(1500, times(2000, i -> "v" + i % 1500 + " += a[n & 63];")));
        bodies.put("phis", withVariables(240, "for (int k = 0; k < 2400; k++) switch (k) {"
                + times(2400, i -> "case " + i + ": v" + i % 240 + " = v" + (i * 7 + 1) % 240 + "; break;") + "}"));
        bodies.put("rotation", withVariables(1800,
                "for (int k = 0; k < 3; k++) { n = v0;" + times(1799, i -> "v" + i + " = v" + (i + 1) + ";") + "v1799 = n; }"));
        bodies.put("nestedLoops", times(3000, i -> "do { n++;") + times(3000, i -> "} while (++n == 7777);"));
        bodies.put("loops", times(2000, i -> "for (int k = 0; k < 20; k++) n += a[k];"));
        bodies.put("handlers", times(2500, i -> "try { n += a[n & 64]; } catch (RuntimeException e) { n++; }"));
        bodies.put("nestedHandlers", times(300, i -> "try { n += a[n & 63];") + times(300, i -> "} catch (Error e) { n++; }"));
        bodies.put("objects", times(1000, i -> "int[] o" + i + " = {n++}; if (n == 77) a = o" + i + ".length > 1 ? o" + i + " : a;")
                + times(1000, i -> "n += o" + i + "[0];"));
        bodies.put("calls", times(6000, i -> "n = Integer.reverse(n + 1);"));
        StringBuilder text = new StringBuilder("public class Giant {");
        bodies.forEach((name, body) -> text.append("static int " + name + "(int n, int[] a) {" + body + " return n; }"));
        text.append("public static void main(String[] args) { int[] a = new int[64]; long sum = 0; for (int n = 0; n < 60; n++) {");
        bodies.keySet().forEach(name -> text.append("sum = sum * 31 + " + name + "(n, a);"));
        Javac.compile(Map.of("Giant", text + "} System.out.println(\"sum \" + sum); } }"), args[0]);
    }
}
