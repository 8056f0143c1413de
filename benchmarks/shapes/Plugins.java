import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.function.LongSupplier;

/** Defines one small class again and again, each time in a loader of its own. */
final class Plugins {
    public static final class Plugin implements LongSupplier {
        private static final long[] STATE = {"plugin".length()};

        @Override
        public long getAsLong() {
            return STATE[0]++;
        }
    }

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    private final byte[] bytes;

    Plugins() throws IOException {
        try (InputStream in = Plugins.class.getResourceAsStream("Plugins$Plugin.class")) {
            bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
        }
    }

    LongSupplier load() throws ReflectiveOperationException {
        return (LongSupplier) new Loader().define(bytes).getConstructor().newInstance();
    }
}
