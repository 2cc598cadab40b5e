//! From a pool of items to factor scores: the number of factors, competing models, reliability and scores.
//!
//! `cargo run --example item_pool`

use esem::measurement::{Key, KeyedModels, ModelForm, Retention};
use esem::{Data, Error};

fn main() -> Result<(), Error> {
    let data = Data::from_path("tests/data/hs.csv")?;
    let key = Key::from_path("examples/models/hs_key.csv")?;
    println!("{}", Retention::new(key.items()).run(&data)?);

    let models = KeyedModels::new(key).run(&data)?;
    println!("{models}");

    if let Some(esem) = models.fit(ModelForm::Esem) {
        println!("{}", esem.scores(&data)?);
    }
    Ok(())
}
