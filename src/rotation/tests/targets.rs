//! Target rotation: matching by name, signs and identification.

use super::*;

fn create_key() -> Vec<(&'static str, Vec<&'static str>)> {
    vec![("f3", vec!["x9", "x7", "x8"]), ("f1", vec!["x2", "x1", "x3"]), ("f2", vec!["x4", "x5", "x6"])]
}

fn get_error_message(rotation: impl Into<Rotation>) -> String {
    try_rotate(&rotation.into(), &holzinger(), 1).unwrap_err().to_string()
}

#[test]
fn key_in_any_order_equals_its_zero_target() {
    assert_eq!(
        rotate(Target::from_key(create_key()), &holzinger()),
        rotate(create_holzinger_target(&[]), &holzinger())
    );
}

#[test]
fn keyed_factors_keep_their_columns_and_respect_reversed_items() {
    let mut key = create_key();
    (key[0].0, key[1].0) = ("f1", "f3");
    let loadings = rotate(Target::from_key(key).reversed(["x4", "x5"]), &holzinger()).loadings;
    assert!(loadings[(7, 0)] > 0.6);
    assert!(loadings[(3, 1)] < -0.6);
    assert!(loadings[(0, 2)] > 0.5);
}

#[test]
fn general_factor_may_be_any_column() {
    let mut pattern = (create_clusters(9, 3) * 0.6).insert_column(3, 0.0);
    pattern.set_column(3, &create_random_matrix(9, 1, 2).map(|noise| 0.55 + 0.25 * noise).column(0));
    let rotation = Rotation::new(Target::from_key(create_key()).general("f4"));
    for rotation in [rotation.clone(), rotation.orthogonal()] {
        assert_close(&rotate(rotation, &create_unrotated(&pattern, 0.0, 1)).loadings, &pattern, 1e-8);
    }
}

#[test]
fn target_values_determine_the_signs_of_many_factors() {
    let pattern = create_clusters(36, 12)
        .map_with_location(|_, factor, loading| if factor % 3 == 0 { -loading } else { loading });
    let values = pattern
        .map_with_location(|item, _, loading| if loading != 0.0 && item % 3 > 0 { f64::NAN } else { loading / 7.0 });
    let rotated = rotate(create_target(values), &create_unrotated(&pattern, 0.3, 1));
    assert!((rotated.loadings - pattern).amax() < 0.2);
    assert_eq!(rotated.starts, 30);
}

#[test]
fn each_block_uses_only_the_columns_that_it_names() {
    let two_blocks =
        Rotation::new(Target::from_key(create_key().into_iter().chain([("g1", vec!["y1"]), ("g2", vec!["y2"])])));
    assert_eq!(rotate(two_blocks.clone(), &holzinger()), rotate(Target::from_key(create_key()), &holzinger()));
    assert!(two_blocks.covers(&create_names("g", 2)));
    assert!(!two_blocks.covers(&create_names("h", 2)));
    let items = [create_names("x", 9), create_names("y", 2)].concat();
    let factors = [create_names("f", 3), create_names("g", 2)].concat();
    assert!(two_blocks.validate_names(&items, &factors).is_ok());
    assert!(two_blocks.validate_names(&items, &factors[..4]).unwrap_err().to_string().contains("`g2`"));
    assert!(two_blocks.validate_names(&items[..10], &factors).unwrap_err().to_string().contains("`y2`"));
}

#[test]
fn missing_and_unknown_names_are_rejected() {
    type Key = Vec<(&'static str, Vec<&'static str>)>;
    let edited = |edit: fn(&mut Key)| {
        let mut key = create_key();
        edit(&mut key);
        get_error_message(Target::from_key(key))
    };
    assert!(edited(|key| key[0].1[0] = "X9").contains("no row for the item `x9`, but has `X9`"));
    assert!(edited(|key| key[0].0 = "speed").contains("no column for the factor `f3`"));
    assert!(edited(|key| key[0].1.push("x10")).contains("names `x10`"));
    assert!(get_error_message(Target::from_key(create_key()).reversed(["x0"])).contains("names `x0`"));
    assert!(
        Target::new(["a", "a"], ["f"], &dmatrix![0.0; 0.0].map(Some)).unwrap_err().to_string().contains("`a` twice")
    );
    assert!(Target::new(["a"], ["f"], &dmatrix![f64::NAN].map(Some)).unwrap_err().to_string().contains("`a` on `f`"));
    assert!(Target::new(["a"], ["f"], &dmatrix![0.0; 0.0].map(Some)).is_err());
}

#[test]
fn underidentified_target_is_rejected() {
    let zeros_at = |entries: &[(usize, usize)]| {
        Rotation::new(create_target(DMatrix::from_fn(9, 3, |row, column| {
            if entries.contains(&(row, column)) { 0.0 } else { f64::NAN }
        })))
    };
    let triangle = zeros_at(&[(0, 1), (0, 2), (3, 2)]);
    assert!(get_error_message(triangle.clone()).contains("specifies 1 of the loadings on `f2`, and needs at least 2"));
    assert!(rotate(triangle.orthogonal(), &holzinger()).value < 1e-18);
    assert!(
        get_error_message(zeros_at(&[(0, 2), (3, 2), (6, 2)]).orthogonal()).contains("0 of the loadings on `f1`, `f2`")
    );
    assert!(get_error_message(zeros_at(&[(0, 0), (3, 0), (0, 1), (3, 1), (3, 2), (6, 2)])).contains("`f1` from `f2`"));
}

#[cfg(feature = "csv")]
#[test]
fn a_file_is_read_by_name() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("target.csv");
    let rows = "x9,,0,0.35\nx8,0.7,0,0\nx7,,0,0\nx6,0,,0\nx5,0,0.85,0\nx4,0,,0\nx3,0,0,\nx2,0,0,\nx1,0,0,0.6\n";
    std::fs::write(&path, format!("item,f3,f2,f1\n{rows}")).unwrap();
    assert_eq!(rotate(Target::from_path(&path).unwrap(), &holzinger()), rotate(create_valued_target(), &holzinger()));
}
