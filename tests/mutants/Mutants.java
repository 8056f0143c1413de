import java.io.IOException;
import java.io.PrintWriter;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/**
 * Damages class files at random, and prints what the VM makes of each as it loads and links. No mutant is run.
 *
 * <p>Usage: {@code Mutants FOLDER FIRST COUNT [verbose]}. A mutant depends only on its number and the folder's classes.
 */
public class Mutants {
    private static final int[] VERSIONS = {45, 49, 50, 51, 55, 61, 61, 61};
    private static final Map<String, byte[]> ORIGINALS = new HashMap<>();

    record Span(int start, int length) {}

    /** Holds one mutant, and loads the originals that it names. */
    static class Loader extends ClassLoader {
        private final String name;
        private final byte[] mutant;

        Loader(String name, byte[] mutant) {
            super(ClassLoader.getPlatformClassLoader());
            this.name = name;
            this.mutant = mutant;
        }

        @Override
        protected Class<?> findClass(String wanted) throws ClassNotFoundException {
            byte[] bytes = wanted.equals(name) ? mutant : ORIGINALS.get(wanted);
            if (bytes == null) {
                throw new ClassNotFoundException(wanted);
            }
            return defineClass(wanted, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] arguments) throws IOException {
        Path folder = Path.of(arguments[0]);
        try (Stream<Path> files = Files.walk(folder)) {
            for (Path file : files.filter(path -> path.toString().endsWith(".class")).toList()) {
                ORIGINALS.put(folder.relativize(file).toString().replace(".class", "").replace('/', '.'), Files.readAllBytes(file));
            }
        }
        List<String> names = ORIGINALS.keySet().stream().sorted().toList();
        int first = Integer.parseInt(arguments[1]);
        int end = first + Integer.parseInt(arguments[2]);
        try (PrintWriter out = new PrintWriter(System.out)) {
            for (int number = first; number < end; number++) {
                SplittableRandom random = new SplittableRandom(number);
                String name = names.get(random.nextInt(names.size()));
                byte[] mutant = mutate(ORIGINALS.get(name).clone(), random);
                out.println(number + " " + verdict(name, mutant, arguments.length > 3));
            }
        }
    }

    private static String verdict(String name, byte[] mutant, boolean isVerbose) {
        try {
            // Reflection links a class without initialising it.
            new Loader(name, mutant).loadClass(name).getConstructors();
            return "accepted";
        } catch (LinkageError | ClassNotFoundException | SecurityException e) {
            return isVerbose ? name + " version " + mutant[7] + " " + e : e.getClass().getSimpleName();
        }
    }

    /** Most changes go into code and stack maps, which the parser alone would let through. */
    private static byte[] mutate(byte[] bytes, SplittableRandom random) {
        List<Span> bodies = methodAttributes(ByteBuffer.wrap(bytes));
        // Older versions have no `invokedynamic`, and the newest is the one that javac wrote.
        int version = VERSIONS[random.nextInt(VERSIONS.length)];
        bytes[7] = (byte) (version < 51 && new String(bytes, java.nio.charset.StandardCharsets.ISO_8859_1).contains("BootstrapMethods") ? 52 : version);
        // Before version 49 HotSpot holds names to rules that the specification has since dropped, so they stay intact.
        Span span = bodies.isEmpty() || bytes[7] >= 49 && random.nextInt(4) == 0 ? new Span(8, bytes.length - 8) : bodies.get(random.nextInt(bodies.size()));
        int at = span.start + random.nextInt(span.length);
        switch (random.nextInt(5)) {
            case 0 -> bytes[at] ^= 1 << random.nextInt(8);
            case 1 -> bytes[at] += random.nextInt(-2, 3);
            case 2 -> bytes[at] = bytes[span.start + random.nextInt(span.length)];
            case 3 -> bytes[at] = 0;
            default -> bytes[at] = (byte) random.nextInt(202);
        }
        return bytes;
    }

    private static List<Span> methodAttributes(ByteBuffer file) {
        file.position(8);
        for (int index = 1, count = file.getChar(); index < count; index++) {
            int tag = file.get();
            skip(file, switch (tag) {
                case 1 -> file.getChar();
                case 5, 6 -> 8;
                case 7, 8, 16, 19, 20 -> 2;
                case 15 -> 3;
                default -> 4;
            });
            index += tag == 5 || tag == 6 ? 1 : 0;
        }
        skip(file, 6);
        skip(file, 2 * file.getChar());
        memberAttributes(file);
        return memberAttributes(file);
    }

    private static List<Span> memberAttributes(ByteBuffer file) {
        List<Span> spans = new ArrayList<>();
        for (int members = file.getChar(); members > 0; members--) {
            skip(file, 6);
            for (int attributes = file.getChar(); attributes > 0; attributes--) {
                skip(file, 2);
                int length = file.getInt();
                if (length > 0) {
                    spans.add(new Span(file.position(), length));
                }
                skip(file, length);
            }
        }
        return spans;
    }

    private static void skip(ByteBuffer file, int bytes) {
        file.position(file.position() + bytes);
    }
}
