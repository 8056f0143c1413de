import java.net.URI;
import java.util.List;
import java.util.Map;
import javax.tools.JavaCompiler;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/** Compiles generated classes in this process, where the compiler stays warm. */
final class Javac {
    private static final JavaCompiler COMPILER = ToolProvider.getSystemJavaCompiler();
    private static final StandardJavaFileManager FILES = COMPILER.getStandardFileManager(null, null, null);

    private static final class Source extends SimpleJavaFileObject {
        private final String text;

        Source(Map.Entry<String, String> named) {
            super(URI.create("string:///" + named.getKey() + ".java"), Kind.SOURCE);
            text = named.getValue();
        }

        @Override
        public CharSequence getCharContent(boolean ignoresErrors) {
            return text;
        }
    }

    /** The sources are listed by the names of their classes. */
    static void compile(Map<String, String> sources, String folder) {
        var options = List.of("-d", folder, "-nowarn", "-proc:none", "-XDstringConcat=inline");
        if (!COMPILER.getTask(null, FILES, null, options, null, sources.entrySet().stream().map(Source::new).toList()).call()) {
            throw new IllegalStateException("a generated class does not compile");
        }
    }
}
