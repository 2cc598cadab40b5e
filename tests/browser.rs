//! Opens write-ups in Chromium, at the widths of a phone, a desktop and a printed page.
//!
//! Run it with `cargo test --all-features --test browser -- --ignored`. `CHROMIUM` names the browser if it is not on
//! the `PATH`.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use esem::model::Equal;
use esem::{Analysis, Data, Spec};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::Deserialize;

/// Widths in pixels, and whether the print styles apply. An A4 page is 657 wide between its margins.
const VIEWS: [(usize, bool); 3] = [(360, false), (1200, false), (657, true)];

/// The result of `browser.js` for one view of a page.
#[derive(Debug, Deserialize)]
struct PageReport {
    labels: usize,
    faults: Vec<String>,
}

fn find_browser() -> OsString {
    if let Some(path) = std::env::var_os("CHROMIUM") {
        return path;
    }
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&search_path)
        .flat_map(|directory| ["chromium", "chromium-browser", "google-chrome"].map(|name| directory.join(name)))
        .find(|path| path.is_file())
        .expect("install Chromium, or set CHROMIUM")
        .into()
}

/// Whether root owns `temporary_directory`, which this process created. Chromium's sandbox does not start as root.
fn is_root(temporary_directory: &Path) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::uid(&temporary_directory.metadata().unwrap()) == 0;
    #[cfg(not(unix))]
    false
}

/// Runs `browser.js` on `page` in each of `VIEWS`. The content security policy blocks and reports every request.
fn inspect_page(page: &str) -> Vec<PageReport> {
    let policy = "style-src 'unsafe-inline'\">";
    assert!(page.contains("default-src 'none'"));
    assert!(page.contains(policy));
    assert!(!page.contains("<script"));
    let probe = format!("script-src 'unsafe-inline'; {policy}<script>{}</script>", include_str!("browser.js"));
    let probed = page.replacen(policy, &probe, 1);
    let directory = tempfile::tempdir().unwrap();
    let mut frames = String::from(
        "<!DOCTYPE html><pre></pre><script>const found = []; onmessage = (event) => { found.push(event.data); \
         document.querySelector('pre').textContent = JSON.stringify(found); };</script>",
    );
    for (width, is_print) in VIEWS {
        let printed = || probed.replace("@media screen", "@media speech").replace("@media print", "@media all");
        fs::write(directory.path().join(format!("{width}.html")), if is_print { printed() } else { probed.clone() })
            .unwrap();
        frames += &format!("<iframe src='{width}.html' width='{width}' height='200'></iframe>");
    }
    fs::write(directory.path().join("frames.html"), frames).unwrap();
    let output = Command::new(find_browser())
        .args(["--headless", "--disable-gpu", "--disable-background-networking", "--hide-scrollbars"])
        .args(is_root(directory.path()).then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", directory.path().join("profile").display()))
        .args(["--virtual-time-budget=10000", "--dump-dom"])
        .arg(directory.path().join("frames.html"))
        .output()
        .unwrap();
    let dom = String::from_utf8_lossy(&output.stdout);
    let json = dom.split_once("<pre>").and_then(|(_, rest)| rest.split_once("</pre>"));
    let (json, _) = json.unwrap_or_else(|| panic!("no page: {}", String::from_utf8_lossy(&output.stderr)));
    let reports: Vec<PageReport> = serde_json::from_str(json).unwrap();
    assert_eq!(reports.len(), VIEWS.len());
    reports
}

/// Returns the item names and data of two groups, with ten items per factor and a cross-loading on every seventh item.
fn simulate_survey(factor_count: usize, discretise: fn(f64) -> f64) -> (Vec<String>, Data) {
    let mut rng = ChaCha8Rng::seed_from_u64(5);
    let mut normal = move || rng.sample::<f64, _>(StandardNormal);
    let items: Vec<String> = (1..=10 * factor_count).map(|item| format!("question_{item}")).collect();
    let mut text = format!("site,{}\n", items.join(","));
    for row in 0..800 {
        let general_factor = normal();
        let factor_scores: Vec<f64> = (0..factor_count).map(|_| 0.55 * general_factor + 0.83 * normal()).collect();
        text += ["north", "south"][row % 2];
        for item in 0..items.len() {
            let cross = if item % 7 == 0 { 0.3 * factor_scores[(item / 10 + 1) % factor_count] } else { 0.0 };
            text += &format!(",{}", discretise(0.65 * factor_scores[item / 10] + cross + 0.7 * normal()));
        }
        text += "\n";
    }
    (items, esem::data::Reader::new().read(text.as_bytes()).unwrap())
}

#[test]
#[ignore = "needs Chromium"]
fn write_ups_have_no_overflow_label_overlap_or_network_request() {
    let scores = Data::from_path("tests/data/hs.csv").unwrap();
    let small = Analysis::new(Spec::from_path("examples/models/hs_cfa.lav").unwrap()).fit(&scores).unwrap();
    let (items, data) = simulate_survey(6, |value| value);
    let large = Analysis::new(Spec::efa(6, items)).fit(&data).unwrap();
    let (items, data) = simulate_survey(2, |value| value.round().clamp(-1.0, 2.0));
    let grouped = Analysis::new(Spec::efa(2, items)).all_ordered().group("site");
    let grouped = grouped.equal([Equal::Thresholds, Equal::Loadings]).fit(&data).unwrap();

    let page = small.write_up().details().report().to_html();
    let others =
        [large, grouped].map(|fit| fit.write_up().cutoffs(|simulation| simulation.replications(50)).report().to_html());
    let reports: Vec<PageReport> = others.iter().chain([&page]).flat_map(|page| inspect_page(page)).collect();
    assert!(reports.iter().all(|report| report.labels > 100), "{reports:#?}");
    assert!(reports.iter().all(|report| report.faults.is_empty()), "{reports:#?}");

    // The probe must be able to fail.
    let faults = "<main><p style='width:3000px'>wide</p><img src='absent.png'>\
                  <svg viewBox='0 0 90 40'><text x='9' y='20'>one</text><text x='12' y='22'>two</text></svg>";
    for report in inspect_page(&page.replacen("<main>", faults, 1)) {
        let is_detected = |kind| report.faults.iter().any(|fault| fault.starts_with(kind));
        assert_eq!(["overflow", "request", "overlap"].map(is_detected), [true; 3], "{report:?}");
    }
}
