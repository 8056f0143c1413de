import java.util.Random;

/** Replaces stretches of a table at random, so that objects of every age die among live ones. */
public class Holes {
    static Object garbage;

    public static void main(String[] arguments) {
        Object[] table = new Object[10_000];
        Random random = new Random(1);
        for (int round = 0; round < 700; round++) {
            int start = random.nextInt(table.length / 100) * 100;
            for (int i = start; i < start + 100; i++) {
                table[i] = new byte[1000];
                garbage = new byte[1000];
            }
        }
    }
}
