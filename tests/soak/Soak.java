import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.stream.Stream;

/**
 * Runs a program's {@code main} again and again in one process. Every round must print the same, and the process must
 * not grow in the second half of the run.
 *
 * <p>Usage, in an empty folder: {@code Soak SECONDS CLASS ARGUMENT}.
 */
public class Soak {
    record Sample(long residentKilobytes, long threads, long openFiles) {}

    private static int rounds;
    private static String first;

    public static void main(String[] arguments) throws Exception {
        if (new File(".").list().length > 0) {
            throw new IllegalStateException("the working folder is emptied after each round, so it must start empty");
        }
        Method main = Class.forName(arguments[1]).getMethod("main", String[].class);
        long half = Long.parseLong(arguments[0]) * 500_000_000;
        PrintStream out = System.out;
        Sample early = runFor(half, main, arguments[2]);
        Sample late = runFor(half, main, arguments[2]);
        out.println(rounds + " rounds; halfway " + early + ", at the end " + late);
        boolean hasGrown = late.residentKilobytes > early.residentKilobytes * 1.1
                || late.threads > early.threads + 20 || late.openFiles > early.openFiles + 20;
        System.exit(hasGrown ? 1 : 0);
    }

    private static Sample runFor(long nanos, Method main, String argument) throws Exception {
        for (long start = System.nanoTime(), least = rounds + 4; System.nanoTime() - start < nanos || rounds < least; rounds++) {
            ByteArrayOutputStream printed = new ByteArrayOutputStream();
            System.setOut(new PrintStream(printed));
            main.invoke(null, (Object) new String[] {argument});
            first = first == null ? printed.toString() : first;
            if (!first.equals(printed.toString())) {
                throw new AssertionError("round " + rounds + " printed\n" + printed + "in place of\n" + first);
            }
            emptyFolder();
        }
        // A dropped HttpClient keeps its threads and files until it is collected, and notices that within three seconds.
        System.gc();
        Thread.sleep(4_000);
        return new Sample(status("VmRSS:"), status("Threads:"), new File("/proc/self/fd").list().length);
    }

    private static long status(String name) throws IOException {
        String line = Files.readAllLines(Path.of("/proc/self/status")).stream().filter(it -> it.startsWith(name)).findAny().get();
        return Long.parseLong(line.replaceAll("\\D", ""));
    }

    private static void emptyFolder() throws IOException {
        try (Stream<Path> paths = Files.walk(Path.of("."))) {
            paths.skip(1).sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
        }
    }
}
