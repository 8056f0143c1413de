import java.lang.module.ModuleDescriptor;
import java.util.ServiceLoader;
import java.util.TreeSet;
import java.util.spi.ToolProvider;

/** Describes the boot layer. */
public class Modules {
    public static void main(String[] args) throws Exception {
        TreeSet<String> lines = new TreeSet<>();
        Module unnamed = Modules.class.getModule();
        for (Module module : ModuleLayer.boot().modules()) {
            ClassLoader loader = module.getClassLoader();
            lines.add(module + " in " + (loader == null ? null : loader.getName()) + " " + module.getDescriptor().version());
            for (ModuleDescriptor.Requires requires : module.getDescriptor().requires()) {
                boolean isTransitive = requires.modifiers().contains(ModuleDescriptor.Requires.Modifier.TRANSITIVE);
                lines.add(module + " requires " + requires.name() + " " + isTransitive);
            }
            for (String name : module.getPackages()) {
                lines.add(name + " " + module.isExported(name, unnamed) + " " + module.isOpen(name, unnamed));
            }
            ModuleLayer.boot().modules().stream().filter(module::canRead).forEach(it -> lines.add(module + " reads " + it));
        }
        ServiceLoader.load(ToolProvider.class).forEach(tool -> lines.add("tool " + tool.name()));
        lines.forEach(System.out::println);
        System.out.println(String.class.getModule().getName() == "java.base");
        System.out.println(new java.sql.Date(0).getClass().getModule() + " " + Object.class.getPackage());
        System.out.println(Object.class.getResource("Object.class"));
    }
}
