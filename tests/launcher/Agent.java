import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;

/** Makes {@code Echo} print the property that its option names, which has as many letters as "greeting". */
public class Agent {
    public static void premain(String option, Instrumentation instrumentation) throws Exception {
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
                String text = new String(bytes, StandardCharsets.ISO_8859_1);
                return "Echo".equals(name) ? text.replace("greeting", option).getBytes(StandardCharsets.ISO_8859_1) : null;
            }
        }, true);
        boolean isListed = java.util.Arrays.asList(instrumentation.getAllLoadedClasses()).contains(Agent.class);
        System.out.println(instrumentation.getObjectSize(new long[4]) + " " + isListed);
        try {
            instrumentation.retransformClasses(Agent.class);
        } catch (UnsupportedOperationException e) {
            System.err.println(e.getMessage());
        }
    }
}
