/** With an argument, it uses a subclass that the saved code has not reckoned with. */
public class Subclassed {
    static class Base {
        int value() {
            return 1;
        }
    }

    static class Other extends Base {
        @Override
        int value() {
            return 2;
        }
    }

    static Base current = new Base();

    static Base other() throws ReflectiveOperationException {
        return (Base) Class.forName("Subclassed$Other").getDeclaredConstructor().newInstance();
    }

    public static void main(String[] args) throws Exception {
        String when = args.length == 0 ? "never" : args[0];
        for (String phase : new String[] {"early", "late"}) {
            current = when.equals(phase) ? other() : current;
            System.out.println(Work.heat(i -> current.value()));
        }
    }
}
