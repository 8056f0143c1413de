import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Locale;
import java.util.TimeZone;

/** Each hot method uses a constant that comes from outside the program. */
public class Environment {
    record Key(long bits) {}

    static final long VARIABLE = Long.parseLong(System.getenv("SECRET_NUMBER"));
    static final String TEXT = System.getenv("SECRET_TEXT");
    static final int PROPERTY = Integer.getInteger("secret");
    static final int DERIVED = PROPERTY + 1;
    static final byte[] SIZED = new byte[PROPERTY];
    static final Key KEY = new Key(VARIABLE);
    static final boolean FLAG = PROPERTY % 2 == 0;
    static final int PROCESSORS = Runtime.getRuntime().availableProcessors();
    static final MethodHandle BOUND = MethodHandles.constant(long.class, VARIABLE);
    static final Object SORT = FLAG ? new StringBuilder() : "";

    static long bound() {
        try {
            return (long) BOUND.invokeExact();
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println(Work.heat(i -> (int) (VARIABLE % (i + 2))));
        System.out.println(Work.heat(i -> TEXT.hashCode() + TEXT.charAt(3) + TEXT.length() + i));
        System.out.println(Work.heat(i -> PROPERTY ^ i));
        System.out.println(Work.heat(i -> DERIVED ^ i));
        System.out.println(Work.heat(i -> SIZED.length ^ i));
        System.out.println(Work.heat(i -> (int) (KEY.bits() % (i + 2))));
        System.out.println(Work.heat(i -> FLAG ? i : -i));
        System.out.println(Work.heat(i -> PROCESSORS * i));
        System.out.println(Work.heat(i -> (int) (bound() % (i + 2))));
        System.out.println(Work.heat(i -> SORT instanceof String ? 1 : 2));
        System.out.println(args[0] + " " + System.getProperty("user.dir") + " " + System.getProperty("java.class.path"));
        System.out.println(Locale.getDefault() + " " + TimeZone.getDefault().getID());
    }
}
