//! Calling `main`, in whichever of its forms the JDK's `LauncherHelper` has found (JLS 12.1.4).

use tenure_classfile::Name;
use tenure_runtime::{Class, Handle, Offset, Result, Thread, Value, members, resolve};

members! {
    Helper = "sun/launcher/LauncherHelper" {
        /// In JDK 21, the two bits below.
        main_type: Option<Offset<i32>> = "mainType",
        is_static: Option<Offset<bool>> = "isStaticMain",
        takes_nothing: Option<Offset<bool>> = "noArgMain",
    }
}

const NOT_STATIC: i32 = 2;
const WITHOUT_ARGUMENTS: i32 = 1;

pub fn call_main(thread: &mut Thread, class: &'static Class, arguments: Handle) -> Result<()> {
    let helper = Helper::get(thread)?;
    let statics = helper.class.mirror();
    let bits = helper.main_type.map_or(0, |field| thread.load(statics, field));
    let is_static = helper.is_static.map_or(bits & NOT_STATIC == 0, |field| thread.load(statics, field));
    let takes_nothing = helper.takes_nothing.map_or(bits & WITHOUT_ARGUMENTS != 0, |field| thread.load(statics, field));
    let descriptor = if takes_nothing { "()V" } else { "([Ljava/lang/String;)V" };
    let main = resolve::method_in(thread, None, class, Name::new("main"), Name::new(descriptor))?;
    let receiver = (!is_static).then(|| thread.construct(class, "()V", &[])).transpose()?;
    let values: Vec<Value> =
        receiver.into_iter().chain((!takes_nothing).then_some(arguments)).map(Value::from).collect();
    thread.call(main, &values).map(drop)
}
