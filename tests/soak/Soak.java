import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * Runs a program's {@code main} again and again in one process. Every round must print the same, and the process must
 * not grow between the second quarter of the run and the last.
 *
 * <p>Usage, in an empty folder: {@code Soak SECONDS CLASS ARGUMENT}.
 */
public class Soak {
    record Sample(long residentKilobytes, long threads, long openFiles) {}

    public static void main(String[] arguments) throws Exception {
        if (new File(".").list().length > 0) {
            throw new IllegalStateException("the working folder is emptied after each round, so it must start empty");
        }
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000;
        Method main = Class.forName(arguments[1]).getMethod("main", String[].class);
        PrintStream out = System.out;
        List<Sample> samples = new ArrayList<>();
        for (String first = null; System.nanoTime() < end || samples.size() < 8; ) {
            ByteArrayOutputStream printed = new ByteArrayOutputStream();
            System.setOut(new PrintStream(printed));
            main.invoke(null, (Object) new String[] {arguments[2]});
            first = first == null ? printed.toString() : first;
            if (!first.equals(printed.toString())) {
                throw new AssertionError("round " + samples.size() + " printed\n" + printed + "in place of\n" + first);
            }
            emptyFolder();
            samples.add(new Sample(status("VmRSS:"), status("Threads:"), new File("/proc/self/fd").list().length));
        }
        int quarter = samples.size() / 4;
        Sample early = least(samples.subList(quarter, 2 * quarter));
        Sample late = least(samples.subList(3 * quarter, samples.size()));
        out.println(samples.size() + " rounds; early " + early + ", late " + late);
        boolean hasGrown = late.residentKilobytes > early.residentKilobytes * 1.1
                || late.threads > early.threads + 20 || late.openFiles > early.openFiles + 20;
        System.exit(hasGrown ? 1 : 0);
    }

    /** The least of each figure, since threads and files that await a collection come and go. */
    private static Sample least(List<Sample> samples) {
        return samples.stream().reduce((a, b) -> new Sample(Math.min(a.residentKilobytes, b.residentKilobytes),
                Math.min(a.threads, b.threads), Math.min(a.openFiles, b.openFiles))).get();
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
