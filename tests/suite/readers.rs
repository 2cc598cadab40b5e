//! Data files in common dialects yield the same values, or an error with the location and the remedy.

use std::io::Read;

use esem::data::{Data, Reader, Summary};
use esem::nalgebra::DMatrix;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::support::{assert_error_contains_all, check_cases, create_analysis, get_values, load_data};

fn parse_table(text: &str) -> Data {
    Reader::new().read(text.as_bytes()).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

/// Reads `text` and returns its numeric column `b`.
fn read_column_b(reader: Reader, text: &str) -> esem::Result<Vec<f64>> {
    Ok(reader.read(text.as_bytes())?.numeric("b")?.to_vec())
}

mod tables {
    use super::*;

    #[test]
    fn every_dialect_yields_same_columns() {
        let cases = [
            "a,b\n1,-0.5\n2,1.25\n",
            "a,b\r\n1,-0.5\r\n2,1.25",
            "a,b\r1,-0.5\r2,1.25\r",
            "\u{feff}a;b\n1;-0,5\n2;1,25\n",
            "sep=;\na;b\n1;-0,5\n2;1,250\n",
            "a\tb\n1\t−.5\n2\t1.25E0\n",
            "  a     b\n  1  -0.5\n  2  1.25\n",
            "a   b\n1  -0,5\n2  1,25\n",
            "| a | b |\n| 1 | -0.5 |\n| 2 | 1.25 |\n",
            " a , b \n 1 , \"-0.5\" \n2,\u{a0}1.25\n",
            "a,b\n1,\"-0,5\"\n２,\"1,25\"\n",
            "a,b,\n1,-0.5,\n2,1.25,\n",
            "a,b\n1,-0.5,\n2,1.25,\n",
            "a,b,\n1,-0.5\n2,1.25\n",
            "Survey of May\n\na,b\n1,-0.5\n\n2,1.25\n\n\n",
            "Survey,,\nExported,today,\n,,\na,b,c\n1,-0.5,x\n2,1.25,y\n",
            "\"a\" \"b\"\n\"r1\" 1 -0.5\n\"r2\" 2 1.25\n",
            "a\tb\n1\t1\t-0.5\n2\t2\t1.25\n",
            "\"\",\"a\",\"b\"\n\"1\",1,-0.5\n\"2\",2,1.25\n",
            "a,note,b\n1,\"one, \"\"two\"\"\nthree\",-0.5\n2,5\" tall,1.25\n",
            "a,b,choices\n1,-0.5,x;y\n2,1.25,y;z\n",
            "a,b,c,c\n1,-0.5,inf,text\n2,1.25,\"1,234\",\n",
        ];
        check_cases(cases, |text| {
            let data = parse_table(text);
            assert_eq!(data.numeric("a").ok(), Some(&[1.0, 2.0][..]), "{text:?}");
            assert_eq!(data.numeric("b").ok(), Some(&[-0.5, 1.25][..]), "{text:?}");
        });
    }

    #[test]
    fn utf16_is_read_and_invalid_utf8_matters_only_in_used_columns() {
        check_cases([u16::to_le_bytes, u16::to_be_bytes], |to_bytes| {
            let bytes: Vec<u8> = "\u{feff}不安\tb\r\n3\t4\r\n".encode_utf16().flat_map(to_bytes).collect();
            assert_eq!(Reader::new().read(bytes.as_slice()).unwrap().numeric("不安").unwrap(), [3.0]);
        });
        let data = Reader::new().read(&b"a,town,M\xfcde\n1,K\xf6ln,2\n"[..]).unwrap();
        assert_eq!(data.numeric("a").unwrap(), [1.0]);
        assert_error_contains_all(data.grouping("town"), &["line 2", "town", "UTF-8"]);
        assert_error_contains_all(data.numeric("Müde"), &["UTF-8"]);
    }

    #[test]
    fn row_of_empty_fields_is_kept_and_blank_line_is_skipped() {
        let data = parse_table("a,b\n1,NA\n,\n\nNaN,.\n#N/A,2\n#NULL!, \n");
        assert_eq!(get_values(&data, "a"), [Some(1.0), None, None, None, None]);
        assert_eq!(get_values(&data, "b"), [None, None, None, Some(2.0), None]);
    }

    #[test]
    fn missing_codes_match_by_value_and_preserve_identifier_text() {
        let text = "id,a\n9,-99.0\n010,refused\n1.10,9\n12345678901234567890,4\n";
        let data = Reader::new().missing_codes(["-99", "9", "refused"]).read(text.as_bytes()).unwrap();
        assert_eq!(get_values(&data, "a"), [None, None, None, Some(4.0)]);
        assert_eq!(data.text("id").unwrap(), ["9", "010", "1.10", "12345678901234567890"]);
    }

    #[test]
    fn invalid_table_error_has_location_and_remedy() {
        let cases = [
            ("a,b\n1,2\n\n3,x\n", &["line 4", "`b`", "`x`", "option `na`"][..]),
            ("a,b\n\"two\nlines\",2\n3,-Inf\n", &["line 4", "infinite"]),
            ("a,b\n1,Agree\n2,Disagree\n", &["line 2", "`Disagree`", "option `levels`"]),
            ("a,b\nAge?,\"How\nsad?\"\n{QID1},{QID2}\n1,2\n", &["line 2", "second header", "option `skip = [2, 4]`"]),
            ("b,a,b\n1,2,3\n", &["`b`", "column 1", "column 3"]),
            ("a,B\n1,2\n", &["did you mean `B`"]),
            ("a,b\n1,\"1,234\"\n2,5\n", &["line 2", "`1,234`", "option `decimal`"]),
            ("a,b\n\"1,2\",\"1,234\"\n", &["option `decimal`"]),
            ("a;b\n0,5;1.234\n", &["`1.234`", "option `decimal`"]),
            ("a;b\n1;2.5\n2;2,5\n", &["line 3", "option `decimal`"]),
            ("a,b,c\n1,2,3\n4,5\n6,7,8\n", &["line 3", "has 3", "has 2"]),
            ("a,b,c\n1,2,\n4,5,5,\n6,7,\n", &["line 3", "has 4"]),
            ("nummer,b\n1,2,3\n2,4,5\n", &["line 2", "has 3"]),
            ("id\tb\n1\t2\t3\n2\t4\t5\n", &["line 2", "has 3"]),
            ("a,b,c\n1,2,\"x\n3,4,y\n", &["line 2", "quotation"]),
            ("a,b,c\n1,2,\"x\n3,4,\"y\"\n", &["line 2", "quotation"]),
            ("a,b,c\n1,2,\"x\n3,4,y\"\n5,6,z\n", &["line 2", "quotation"]),
            ("id,b\n1,2\n2,4\nMean,3\n", &["line 4", "`Mean`", "option `skip = 4`"]),
            ("1,2\n3,4\n", &["line 1", "header"]),
            ("\"a;b\"\n\"1;2\"\n", &["line 1", "quotation marks"]),
            ("a,b\n", &["no rows"]),
            ("", &["empty"]),
        ];
        check_cases(cases, |(text, phrases)| {
            assert_error_contains_all(read_column_b(Reader::new(), text), phrases);
        });
    }

    #[test]
    fn suggested_reader_options_resolve_errors() {
        let new = Reader::new;
        assert_eq!(read_column_b(new().decimal('.'), "a;b\n1;1,234\n").unwrap(), [1234.0]);
        assert_eq!(read_column_b(new().decimal(','), "a;b\n1;1,234\n2;1.234\n").unwrap(), [1.234, 1234.0]);
        assert_eq!(read_column_b(new(), "a;b\n0,5;1,234\n").unwrap(), [1.234]);
        assert_eq!(read_column_b(new().delimiter(':'), "a:b\n1:2\n").unwrap(), [2.0]);
        assert_eq!(read_column_b(new().skip_lines([4, 2]), "a,b\nAge?,\"How\nsad?\"\n{1},{2}\n1,2\n").unwrap(), [2.0]);
        let levels = || new().levels(["Never", "2", "Often"]);
        assert_eq!(read_column_b(levels(), "a,b\n1,often\n2,Never\n3,2\n").unwrap(), [3.0, 1.0, 2.0]);
        assert_error_contains_all(read_column_b(levels(), "a,b\n1,Never\n2,3\n"), &["line 3", "stated levels"]);
        assert_error_contains_all(read_column_b(new().levels(["a", "A"]), "a,b\n1,2\n"), &["level 1", "level 2"]);
        assert_error_contains_all(read_column_b(new().decimal('x'), "a,b\n1,2\n"), &["decimal"]);
    }

    #[test]
    fn na_words_are_missing_in_numeric_columns_and_labels_in_text_columns() {
        let text = "a,b\nN/A,NULL\n2,Agree\nnull,NA\nn/a,N/A\n";
        assert_eq!(get_values(&parse_table(text), "a"), [None, Some(2.0), None, None]);
        assert_eq!(parse_table(text).grouping("b").unwrap().labels, ["NULL", "Agree", "N/A"]);
        let declared = Reader::new().missing_codes(["NULL"]).read(text.as_bytes()).unwrap();
        assert_eq!(declared.grouping("b").unwrap().labels, ["Agree", "N/A"]);
        let recoded = Reader::new().levels(["Agree", "N/A"]).read(text.as_bytes()).unwrap();
        assert_eq!(get_values(&recoded, "b"), [None, Some(1.0), None, Some(2.0)]);
    }

    #[test]
    fn booleans_and_durations_are_numeric_only_in_homogeneous_columns() {
        let data = parse_table("a,time,b,short\nTRUE,0:01:30,4,1:30\nNA,25:00:00.5,TRUE,2:00\nFalse,,2,0:45\n");
        assert_eq!(get_values(&data, "a"), [Some(1.0), None, Some(0.0)]);
        assert_eq!(get_values(&data, "time"), [Some(90.0), Some(90_000.5), None]);
        assert_error_contains_all(data.numeric("b"), &["line 3", "`TRUE`"]);
        assert_error_contains_all(data.numeric("short"), &["line 2", "`1:30`"]);
    }

    #[test]
    fn explicit_names_replace_header_of_tables_and_matrices() {
        let reader = || Reader::new().names(["a", "b"]);
        check_cases(["*  2\n3  4\n", "*,2,\n3,4,\n", "*\t2\r\n3\t4\r\n\u{1a}"], |text| {
            let data = reader().read(text.as_bytes()).unwrap();
            assert_eq!([get_values(&data, "a"), get_values(&data, "b")], [[None, Some(3.0)], [Some(2.0), Some(4.0)]]);
        });
        assert_error_contains_all(read_column_b(reader(), "1 2 3\n4 5 6\n"), &["2 names", "3 cells"]);
        assert_error_contains_all(read_column_b(reader(), "a b\n4 5\n"), &["option `skip = [1]`"]);
        assert_error_contains_all(read_column_b(Reader::new(), "* * 3\n4 5 6\n"), &["option `names`"]);
        let summary = reader().read_summary("4\n1 9\n".as_bytes(), 50).unwrap();
        assert_eq!(summary.names(), ["a", "b"]);
        assert_eq!(summary.covariance().as_slice(), [4.0, 1.0, 1.0, 9.0]);
    }

    #[test]
    fn explicit_encoding_decodes_names_and_labels() {
        // The second byte of 表 in Shift JIS is ASCII's backslash.
        let data = Reader::new().encoding("shift_jis").read(&b"\x95\x5c,b\n1,\x95\x5c\n"[..]).unwrap();
        assert_eq!(data.numeric("表").unwrap(), [1.0]);
        assert_eq!(data.text("b").unwrap(), ["表"]);
    }

    #[test]
    fn names_and_levels_match_in_either_unicode_form() {
        let forms = ["\u{e9}t\u{e9}", "e\u{301}te\u{301}"];
        check_cases(forms, |in_file| {
            check_cases(forms, |requested| {
                let text = format!("{in_file},b\n9,{in_file}\n");
                let reader = Reader::new().columns([requested, "b"]).levels([requested]);
                let data = reader.column_missing_codes([requested], [9]).read(text.as_bytes()).unwrap();
                assert_eq!([get_values(&data, requested), get_values(&data, "b")], [[None], [Some(1.0)]]);
                let summary = Summary::new([in_file], DMatrix::identity(1, 1), 9).unwrap();
                assert_eq!(summary.position(requested).unwrap(), 0);
            });
        });
    }

    #[test]
    fn unselected_columns_are_suggested_in_errors() {
        let data = Reader::new().columns(["a", "wory"]).read("a,worry\n1,2\n".as_bytes()).unwrap();
        assert_eq!(data.names(), ["a"]);
        assert_error_contains_all(data.numeric("wory"), &["did you mean `worry`"]);
        assert_error_contains_all(data.numeric("worry"), &["not among"]);
    }

    #[test]
    fn groups_are_in_order_of_appearance() {
        let data = parse_table("n,site,typo\n2,York,York\n1,,york\n2.0,Bath,York\nNA,York,York\n");
        let numbers = data.grouping("n").unwrap();
        let sites = data.grouping("site").unwrap();
        assert_eq!(
            (numbers.labels, numbers.rows),
            (vec!["2".into(), "1".into()], vec![Some(0), Some(1), Some(0), None])
        );
        assert_eq!(sites.rows, [Some(0), None, Some(1), Some(0)]);
        assert_error_contains_all(data.grouping("typo"), &["line 3", "`york`", "`York`"]);
    }

    #[test]
    fn selected_rows_keep_line_numbers_and_drop_errors_of_other_rows() {
        let data = parse_table("a,b\n1,2\n3,x\n5,6\n");
        assert_eq!(data.select_rows(&[2, 0, 2]).unwrap().numeric("b").unwrap(), [6.0, 2.0, 6.0]);
        assert_error_contains_all(data.select_rows(&[1, 0]).unwrap().numeric("b"), &["line 3"]);
        assert_error_contains_all(data.select_rows(&[3]), &["3 rows"]);
    }

    /// A stream that returns at most 7 bytes per read, so that line endings and quotes fall on buffer boundaries.
    struct ChunkedReader<'a>(&'a [u8]);

    impl Read for ChunkedReader<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            let length = buffer.len().min(7);
            self.0.read(&mut buffer[..length])
        }
    }

    #[test]
    fn written_csv_round_trips_exactly() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        let values: Vec<f64> =
            (0..2000).map(|_| rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-30..30))).collect();
        let mut letter = || ['a', '"', ',', '\n', ';', 'é'][rng.random_range(0..6)];
        let notes: Vec<String> = (0..2000).map(|_| format!("<{}{}{}>", letter(), letter(), letter())).collect();
        let data = Data::from_columns([("x", values.clone())]).unwrap().with_text_column("note", &notes).unwrap();
        let mut csv = Vec::new();
        data.write_csv(&mut csv).unwrap();
        let crlf_text = String::from_utf8(csv).unwrap().replace('\n', "\r\n");
        let reloaded = Reader::new().read(ChunkedReader(crlf_text.as_bytes())).unwrap();
        assert_eq!(reloaded.numeric("x").unwrap(), values);
        assert_eq!(reloaded.text("note").unwrap(), notes);
    }

    #[test]
    fn missing_file_error_names_path() {
        assert_error_contains_all(Data::from_path("tests/data/absent.csv"), &["absent.csv"]);
    }
}

mod matrices {
    use super::*;

    const CORRELATIONS: [f64; 9] = [1.0, 0.5, -0.25, 0.5, 1.0, 0.125, -0.25, 0.125, 1.0];

    fn parse_summary(text: &str) -> esem::Result<Summary> {
        Reader::new().read_summary(text.as_bytes(), 100)
    }

    #[test]
    fn every_layout_yields_same_correlations() {
        let cases = [
            "a,b,c\n1,.5,-.25\n.5,1,.125\n-.25,.125,1\n",
            "a,b,c\n1\n.5,1\n-.25,.125,1\n",
            "a,b,c\n.5\n-.25,.125\n",
            "a,b,c\n.5,-.25\n.125\n",
            "a 1\nb .5 1\nc -.25 .125 1\n",
            "   a   b   c\na  1\nb  .5  1\nc  -.25 .125 1\n",
            "item,a,b,c\na,1,,\nb,.5,1,\nc,−.25,.125,1\n",
            ",a,b,c\na,1,.5,-.25\nb,,1,.125\nc,,,1\n",
            ",a,b,c\na,,.5,-.25\nb,.5,,.125\nc,-.25,.125,\n",
            ",a,b,c\na,,,\nb,.5,,\nc,-.25,.125,\n",
            ",a,b,c\na,,.5,-.25\nb,,,.125\nc,,,\n",
            ",a,b\nb,.5\nc,-.25,.125\n",
            ",b,c\na,.5,-.25\nb,,.125\n",
            ",a,b,c\na,1,NA,NA\nb,.5,1,NA\nc,-.25,.125,1\n",
            ";a;b;c\na;1,000\nb;0,500;1,000\nc;-0,250;0,125;1,000\n",
            "a 1,00\nb 0,50 1,00\nc -0,25 0,125 1,00\n",
            "Table 1\nCorrelations of scales\nVariable 1 2 3\n1. a —\n2. b .50** —\n3. c –.25 * .125 —\nNote. N = 100. * p < .05\n",
            "Variable\t1.\t2.\n1. a\t\t\n2. b\t.5\t\n3. c\t-.25\t.125†\n",
            ",,(1),(2),(3)\n1,a,1\n2,b,.5,1\n3,c,-.25,.125,1\n",
            "| | a | b | c |\n|---|---|---|---|\n| a | 1 | | |\n| b | .5 | 1 | |\n| c | -.25 | .125 | 1 |\n",
            ",a,b,c\nFeels sad,1\nFeels tense,.5,1\nSleeps well,-.25,.125,1\n",
        ];
        check_cases(cases, |text| {
            let summary = parse_summary(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
            assert_eq!(summary.names(), ["a", "b", "c"], "{text:?}");
            assert_eq!(summary.covariance().as_slice(), CORRELATIONS, "{text:?}");
        });
    }

    #[test]
    fn means_and_standard_deviations_are_read_from_rows_or_columns() {
        let cases = [
            ",a,b\na,1\nb,.5,1\nM,10,20\nSD,2,3\nα,.8,.9\n",
            "a,b\nMean,10,20\nStd. Dev.,2,3\n1\n.5,1\n",
            "Scale M SD 1 2\n1. a 10 2 -\n2. b 20 3 .5 -\n",
            ",a,b,Mean,S.D.\na,1,,10,2\nb,.5,1,20,3\n",
            ",M,SD,a,b\na,10,2,4\nb,20,3,3,9\n",
        ];
        check_cases(cases, |text| {
            let summary = parse_summary(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
            assert_eq!(summary.covariance().as_slice(), [4.0, 3.0, 3.0, 9.0], "{text:?}");
            assert_eq!(summary.means(), Some(&[10.0, 20.0][..]), "{text:?}");
        });
    }

    #[test]
    fn variable_may_have_name_of_statistic() {
        let cases =
            [",E,M,N\nE,1\nM,.5,1\nN,-.25,.125,1\n", "E 1\nM .5 1\nN -.25 .125 1\n", "E,M,N\n1\n.5,1\n-.25,.125,1\n"];
        check_cases(cases, |text| {
            let summary = parse_summary(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
            assert_eq!(summary.names(), ["E", "M", "N"], "{text:?}");
            assert_eq!(summary.covariance().as_slice(), CORRELATIONS, "{text:?}");
        });
    }

    #[test]
    fn invalid_matrix_error_names_row_and_column() {
        let cases = [
            ("a,b\n1,.5\n.4,1\n", &["not symmetric", "row `b`, column `a` is 0.4", "0.5"][..]),
            ("a (.85)\nb .5 (.90)\n", &["line 1", "`a`", "reliability"]),
            ("a 0.85\nb 0.5 0.90\n", &["line 1", "reliability"]),
            ("a 1\nb .5 .912\n", &["line 2", "`b`", "reliability"]),
            ("a,b\n4\n2,NA\n", &["line 3", "variance of `b`"]),
            ("a,b\n1\n1.5,1\n", &["`a`", "`b`", "between -1 and 1"]),
            ("a,b,c\n1\n.5,1\n.3,1\n", &["line 4", "`c`", "2 entries"]),
            ("a,b,c\n1\n.5,1\n.3,-,1\n", &["`b` and `c`", "missing"]),
            (",a,b,c\na,1\nb,.5,1\nc,.3,ns,1\n", &["line 4", "`b`", "`ns`"]),
            (",a,b\nb,1\na,.5,1\n", &["line 2", "same order"]),
            ("a,a\n1\n.5,1\n", &["`a`", "rename"]),
            ("1\n.5,1\n", &["no names"]),
            ("a;b\n2,000\n1,234;3,000\n", &["line 2", "option `decimal`"]),
            ("a,b\n3,2\n3,4\n5,1\n2,2\n", &["raw data"]),
        ];
        check_cases(cases, |(text, phrases)| {
            assert_error_contains_all(parse_summary(text), phrases);
        });
        assert_eq!(parse_summary("a 0.850\nb 0.5 0.900\n").unwrap().covariance()[(0, 0)], 0.85);
    }

    #[test]
    fn in_memory_summaries_are_validated() {
        let matrix = || DMatrix::from_row_slice(3, 3, &CORRELATIONS);
        let create_valid_summary = || Summary::new(["a", "b", "worry"], matrix(), 50).unwrap();
        assert_error_contains_all(Summary::new(["a"], matrix(), 50), &["3 x 3"]);
        assert_error_contains_all(Summary::new(["a", "b", "c"], matrix(), 1), &["2 cases"]);
        assert_error_contains_all(Summary::new(["a", "b", "c"], matrix() * f64::NAN, 50), &["finite"]);
        assert_error_contains_all(create_valid_summary().with_means([1.0]), &["means", "3 variables"]);
        assert_error_contains_all(
            create_valid_summary().with_standard_deviations([1.0, 0.0, 1.0]),
            &["`b`", "positive"],
        );
        assert_error_contains_all(create_valid_summary().position("wory"), &["`worry`"]);
        assert_error_contains_all(
            Data::from_summaries([("g", create_valid_summary()), ("g", create_valid_summary())]),
            &["group 1", "group 2"],
        );
        assert_error_contains_all(Data::from(create_valid_summary()).numeric("a"), &["raw data"]);
        assert_error_contains_all(Data::from_columns([("a", vec![1.0]), ("b", vec![])]), &["`b`", "0 values"]);
    }

    #[test]
    fn target_preserves_unspecified_entries() {
        check_cases(["item,f1,f2\nx1,,0\nx2,0.5,\n", "Target;;;\n;;f1;f2\n;x1;NA;0\n;;;\n;x2;0,5;\n"], |text| {
            let target = Reader::new().read_labelled(text.as_bytes()).unwrap();
            assert_eq!((target.rows, target.columns), (vec!["x1".into(), "x2".into()], vec!["f1".into(), "f2".into()]));
            assert_eq!(format!("{:?}", target.values.as_slice()), "[NaN, 0.5, 0.0, NaN]");
        });
        let target = |text: &str| Reader::new().read_labelled(text.as_bytes());
        assert_error_contains_all(target("item,f1,f2\nx1,0,\nx1,,0\n"), &["`x1`", "row 1", "row 2"]);
        assert_error_contains_all(target("item,f1,f2\nx1,0,?\n"), &["line 2", "`f2`", "`?`"]);
    }
}

#[test]
fn random_text_never_panics_or_yields_infinite_values() {
    const TOKENS: [&str; 24] = [
        "a", "b", "M", "SD", "1", "2", "1. a", ".5", "1,234", "-", "NA", "(.8)", "1e999", "é", "\"", ",", ",", ",",
        ";", " ", "\t", "\n", "\n", "\r",
    ];
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let mut accepted_count = 0;
    check_cases(0..30_000, |_| {
        let text: String = (0..rng.random_range(0..24)).map(|_| TOKENS[rng.random_range(0..TOKENS.len())]).collect();
        if let Ok(data) = Reader::new().read(text.as_bytes()) {
            for values in data.names().iter().filter_map(|name| data.numeric(name).ok()) {
                assert_eq!(Some(values.len()), data.rows(), "{text:?}");
                assert!(!values.iter().any(|value| value.is_infinite()), "{text:?}");
                accepted_count += 1;
            }
        }
        if let Ok(summary) = Reader::new().read_summary(text.as_bytes(), 10) {
            assert!(summary.covariance().iter().all(|value| value.is_finite()), "{text:?}");
        }
        if let Ok(target) = Reader::new().read_labelled(text.as_bytes()) {
            assert_eq!(target.values.shape(), (target.rows.len(), target.columns.len()), "{text:?}");
        }
    });
    assert!(accepted_count > 100);
}

#[cfg(feature = "formats")]
mod formats {
    use super::*;

    const SURVEYS: [&str; 7] =
        ["survey.sav", "survey.zsav", "survey.xlsx", "survey.xls", "survey.ods", "survey.dta", "survey_old.dta"];

    fn format_fixture_path(name: &str) -> String {
        format!("tests/data/readers/{name}")
    }

    #[test]
    fn every_format_yields_same_values_and_declared_missing_values() {
        check_cases(SURVEYS, |name| {
            let data = Data::from_path(format_fixture_path(name)).unwrap();
            assert_eq!(get_values(&data, "q1"), [Some(1.0), None, Some(3.0), Some(5.0)], "{name}");
            assert_eq!(get_values(&data, "tired"), [Some(1.234), Some(-2.5), Some(0.125), None], "{name}");
            assert_eq!(data.text("id").unwrap(), ["007", "008", "009", "010"], "{name}");
            assert_eq!(data.grouping("site").unwrap().labels, ["York", "Bath"], "{name}");
            if name != "survey_old.dta" {
                assert_eq!(data.text("note").unwrap()[0], "é".repeat(300), "{name}");
            }
        });
    }

    #[test]
    fn options_apply_to_every_format_and_to_streams() {
        check_cases(SURVEYS, |name| {
            let reader = Reader::new().missing_codes([3]).decimal(',').columns(["tired", "q1"]);
            let data = reader.read(std::fs::read(format_fixture_path(name)).unwrap().as_slice()).unwrap();
            assert_eq!(data.names(), ["q1", "tired"], "{name}");
            assert_eq!(get_values(&data, "q1"), [Some(1.0), None, None, Some(5.0)], "{name}");
            assert_eq!(data.numeric("tired").unwrap()[0], 1.234, "{name}");
        });
    }

    #[test]
    fn truncated_file_is_rejected() {
        check_cases(SURVEYS, |name| {
            let bytes = std::fs::read(format_fixture_path(name)).unwrap();
            assert_error_contains_all(Reader::new().read(&bytes[..bytes.len() / 2]), &["cannot be read as"]);
        });
    }

    #[test]
    fn spss_dates_and_missing_strings_are_read_as_declared() {
        let data = Data::from_path(format_fixture_path("survey.sav")).unwrap();
        assert_eq!(data.text("seen").unwrap()[0], "2020-03-01");
        assert_eq!(data.grouping("note").unwrap().rows, [Some(0), None, None, Some(1)]);
        let bytes = std::fs::read(format_fixture_path("survey.sav")).unwrap();
        assert_error_contains_all(Reader::new().read(&bytes[..bytes.len() - 64]), &["SPSS"]);
    }

    #[test]
    fn spreadsheet_date_is_not_numeric() {
        assert_error_contains_all(
            Data::from_path(format_fixture_path("survey.xlsx")).unwrap().numeric("seen"),
            &["row 4", "2020-03-01"],
        );
    }

    #[test]
    fn workbook_with_several_sheets_requires_sheet_option() {
        let workbook = format_fixture_path("two_sheets.xlsx");
        assert_error_contains_all(Data::from_path(&workbook), &["`Answers`", "`Matrix`", "option `sheet`"]);
        assert_error_contains_all(Reader::new().sheet("4").read_path(&workbook), &["no sheet `4`"]);
        assert_eq!(Reader::new().sheet("2").read_path(&workbook).unwrap().rows(), Some(4));
        let summary = Reader::new().sheet("Matrix").read_summary_path(&workbook, 50).unwrap();
        assert_eq!(summary.covariance().column(0).as_slice(), [1.0, 0.5, -0.25]);
    }
}

#[test]
fn model_and_ordered_items_match_the_data_in_either_unicode_form() {
    let forms = ["\u{e9}nergie", "e\u{301}nergie"];
    let data = load_data("hard/decomposed-accents/data.csv");
    check_cases(forms, |in_model| {
        check_cases(forms, |ordered| {
            let analysis = create_analysis(&format!("f =~ {in_model} + q2 + q3")).ordered([ordered]);
            let prepared = analysis.prepare(&data).unwrap();
            let layout = prepared.samples()[0].layout();
            assert_eq!(layout.variables()[0], forms[0]);
            assert!(layout.is_ordinal());
        });
    });
}
