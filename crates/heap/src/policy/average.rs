/// A decaying mean and mean deviation. The first few samples count equally.
#[derive(Clone, Copy, Debug, Default)]
pub struct Average {
    mean: f64,
    deviation: f64,
    samples: u32,
}

impl Average {
    /// The weight of the newest sample.
    const WEIGHT: f64 = 0.3;

    /// Adds a sample.
    pub fn add(&mut self, sample: f64) {
        self.samples = self.samples.saturating_add(1);
        let weight = Self::WEIGHT.max(1.0 / f64::from(self.samples));
        self.mean += weight * (sample - self.mean);
        self.deviation += weight * ((sample - self.mean).abs() - self.deviation);
    }

    /// How many samples there have been.
    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// The mean, which starts at zero.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The mean plus so many deviations.
    pub fn padded(&self, deviations: f64) -> f64 {
        self.mean + deviations * self.deviation
    }

    /// The mean plus one deviation, or `guess` before the first sample.
    pub fn predict(&self, guess: f64) -> f64 {
        if self.samples == 0 { guess } else { self.padded(1.0) }
    }
}
