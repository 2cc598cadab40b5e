//! The library's share of a call: `library SYNTAX DATA_FILE ESTIMATOR COUNT` fits a model COUNT times on one thread.
//!
//! `speed.py` runs this program and measures its CPU time.

use std::error::Error;
use std::hint::black_box;
use std::time::Duration;

use esem::interface::{Job, RunOptions};
use esem::{Analysis, Data, Method, Spec};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [syntax, data_file, estimator, count] =
        <[String; 4]>::try_from(arguments).map_err(|_| "expected SYNTAX DATA_FILE ESTIMATOR COUNT")?;
    let data = Data::from_path(data_file)?;
    let method: Method = estimator.parse()?;
    let count: usize = count.parse()?;
    let mut options = RunOptions::default();
    options.threads = Some(1);
    let mut job = Job::spawn(options, move |_| {
        for _ in 0..count {
            let fit = Analysis::new(Spec::parse(&syntax)?).method(method).fit(&data)?;
            black_box(fit.indices());
        }
        Ok(())
    })?;
    Ok(job.wait(Duration::MAX).ok_or("the job ended without a result")??)
}
