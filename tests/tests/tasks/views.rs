//! Tasks that read or write items at other positions, and store nothing between.

use impel::{prelude::*, sink};
use impel_tests::on_hardware;

#[test]
fn sum_the_items_picked_by_an_index_list() {
    on_hardware(|device| {
        let (x, picks) = (device.upload(&[10, 20, 30, 40, 50, 60])?, device.upload(&[3, 1, 0, 5, 1])?);
        assert_eq!(picks.iter().gather_from(&x).sum()?, 150);
        Ok(())
    });
}

#[test]
fn repeat_each_item_or_the_whole_array_k_times() {
    on_hardware(|device| {
        let x = device.upload(&[7, 8, 9])?;
        assert_eq!(x.iter().repeat_each(2).collect()?.to_vec()?, [7, 7, 8, 8, 9, 9]);
        assert_eq!(x.iter().tile(2).collect()?.to_vec()?, [7, 8, 9, 7, 8, 9]);
        Ok(())
    });
}

#[test]
fn read_and_write_every_kth_item() {
    on_hardware(|device| {
        let mut x = device.range(10..18).collect()?;
        assert_eq!(x.iter().skip(1).step_by(3).collect()?.to_vec()?, [11, 14, 17]);
        x.iter_mut().step_by(2).for_each(|v| *v = 0)?;
        x.iter_mut().skip(1).step_by(4).zip(device.range(1..3)).for_each(|(v, new)| *v = new)?;
        assert_eq!(x.to_vec()?, [0, 1, 0, 13, 0, 2, 0, 17]);
        Ok(())
    });
}

#[test]
fn clamp_and_negate_without_storing_intermediates() {
    on_hardware(|device| {
        let x = device.upload(&[2i32, 5, 7, 1, 6, 0])?;
        let (clamped, before) = (x.iter().map(|v| v.clamp(1, 5)), device.stats().launches);
        assert_eq!(clamped.clone().map(|v| -v).collect()?.to_vec()?, [-2, -5, -5, -1, -5, -1]);
        assert_eq!(device.stats().launches - before, 1);
        assert_eq!(clamped.sum()?, 19);
        Ok(())
    });
}

#[test]
fn pick_pairs_by_index_and_store_a_function_of_each() {
    on_hardware(|device| {
        let (u, v) = (device.upload(&[4, 3, 2, 1])?, device.upload(&[-1, 1, 2, -3])?);
        let (picks, mut products) = (device.upload(&[3, 0, 2])?, device.zeros::<i32>(3)?);
        picks.iter().gather_from((&u, &v)).write_to(sink::map(&mut products, |(u, v): (i32, i32)| u * v))?;
        assert_eq!(products.to_vec()?, [-3, -4, 4]);
        Ok(())
    });
}

#[test]
fn repeat_each_item_by_its_own_count_and_turn_pairs_back_into_text() {
    on_hardware(|device| {
        let (symbols, counts) = (device.upload(b"xabcdy")?, device.upload(&[0, 3, 1, 0, 2, 0])?);
        let text =
            symbols.iter().zip(&counts).expand(|(_, count)| 0..count).map(|((symbol, _), _)| symbol).collect()?;
        assert_eq!(text.to_vec()?, b"aaabdd");
        Ok(())
    });
}

#[test]
fn count_words_by_finding_where_they_start() {
    on_hardware(|device| {
        for text in ["", " ", "one", "  two\nwords ", &"a lazy  pipeline\tof closures ".repeat(500)] {
            let bytes = device.upload(text.as_bytes())?;
            let blanks = device.repeat(b' ', 1).chain(&bytes).map(|byte| byte.is_ascii_whitespace());
            let words = blanks.array_windows().filter(|&[before, here]| before && !here).count()?;
            assert_eq!(words, text.split_whitespace().count());
        }
        Ok(())
    });
}
