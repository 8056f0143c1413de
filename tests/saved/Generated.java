import java.nio.ByteBuffer;
import java.util.function.IntUnaryOperator;

/** Makes a class with a number from its arguments in it, as a script engine would. */
public class Generated extends ClassLoader {
    static final long PLACEHOLDER = 0x0123_4567_89ab_cdefL;

    public static class Template implements IntUnaryOperator {
        public int applyAsInt(int i) {
            return (int) (PLACEHOLDER % (i + 2));
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Generated.class.getResourceAsStream("Generated$Template.class").readAllBytes();
        ByteBuffer buffer = ByteBuffer.wrap(bytes);
        for (int at = 0; at + Long.BYTES <= bytes.length; at++) {
            if (buffer.getLong(at) == PLACEHOLDER) {
                buffer.putLong(at, Long.parseLong(args[0]));
            }
        }
        Class<?> made = new Generated().defineClass(null, bytes, 0, bytes.length, Generated.class.getProtectionDomain());
        System.out.println(Work.heat((IntUnaryOperator) made.getConstructor().newInstance()));
    }
}
