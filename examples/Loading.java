/** A class is loaded when it is first needed, and initialised when it is first used. */
public class Loading {
    static class Lazy {
        static int value = announce();

        static int announce() {
            System.out.println("Lazy is being initialised");
            return 1;
        }
    }

    public static void main(String[] arguments) {
        System.out.println(new Lazy[1].length + " array made");
        System.out.println("value " + Lazy.value);
    }
}
