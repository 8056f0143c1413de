//! Runs the built `tenure` on the data under `tests/` at the root of the repository. See `docs/contributing.md`.

mod diagnosis;
mod launcher;
mod manual;
mod mutants;
mod programs;
mod random;
mod rules;
mod saved;
mod support;
mod tidy;
mod tools;
mod torture;
mod views;

fn main() -> std::process::ExitCode {
    let trials = [
        diagnosis::trials(),
        launcher::trials(),
        manual::trials(),
        mutants::trials(),
        programs::trials(),
        random::trials(),
        rules::trials(),
        saved::trials(),
        tidy::trials(),
        tools::trials(),
        torture::trials(),
        views::trials(),
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.into_iter().flatten().collect()).exit_code()
}
