//! Tasks that treat each item on its own.

use crate::{N, numbers};
use impel::{prelude::*, sink};
use impel_tests::{assert_same, on_hardware};
use std::mem;

#[test]
fn combine_three_arrays_into_a_fourth() {
    on_hardware(|device| {
        let [a, b, c] = [1, 2, 3].map(|seed| numbers(seed, 1000));
        let (x, y, z, mut out) = (device.upload(&a)?, device.upload(&b)?, device.upload(&c)?, device.zeros::<u32>(N)?);
        (&x, &y, &z, &mut out).into_device_iter().for_each(|(x, y, z, out)| *out = x + y * z)?;
        assert_same(&out.to_vec()?, (0..N).map(|i| a[i] + b[i] * c[i]));
        Ok(())
    });
}

#[test]
fn add_one_number_to_every_item() {
    on_hardware(|device| {
        let (mut x, step) = (device.upload(&[3, 7, 2, 5])?, 10);
        x.iter_mut().for_each(move |x| *x += step)?;
        assert_eq!(x.to_vec()?, [13, 17, 12, 15]);
        Ok(())
    });
}

#[test]
fn list_the_positions_of_non_zero_items() {
    on_hardware(|device| {
        let host = numbers(1, 3);
        let positions =
            device.upload(&host)?.iter().enumerate().filter_map(|(i, v)| (v != 0).then_some(i)).collect()?;
        assert_same(&positions.to_vec()?, (0..N).filter(|&i| host[i] != 0));
        Ok(())
    });
}

#[test]
fn label_each_pixel_with_its_nearest_seed_in_passes_of_halving_step() {
    const SIDE: i32 = 32;
    const SEEDS: [(i32, i32); 4] = [(3, 4), (28, 6), (15, 17), (5, 29)];
    fn distance(pixel: i32, (x, y): (i32, i32)) -> i32 {
        (pixel % SIDE - x).pow(2) + (pixel / SIDE - y).pow(2)
    }
    on_hardware(|device| {
        let pixels = device.range(0..SIDE * SIDE);
        let mut labels = pixels.clone().map(|i| SEEDS.into_iter().find(|&seed| distance(i, seed) == 0)).collect()?;
        let mut next = labels.clone();
        for step in [16, 8, 4, 2, 1] {
            let nearest = pixels.clone().with(&labels).map(move |i, labels| {
                (0..9)
                    .map(|k| (i % SIDE + (k % 3 - 1) * step, i / SIDE + (k / 3 - 1) * step))
                    .filter(|(x, y)| (0..SIDE).contains(x) && (0..SIDE).contains(y))
                    .filter_map(|(x, y)| labels[(y * SIDE + x) as usize])
                    .min_by_key(|&seed| distance(i, seed))
            });
            nearest.write_to(&mut next)?;
            mem::swap(&mut labels, &mut next);
        }
        // The method is approximate, but exact for these seeds.
        let found: Vec<_> = (0..).zip(labels.to_vec()?).map(|(i, seed)| seed.map(|seed| distance(i, seed))).collect();
        assert_same(&found, (0..SIDE * SIDE).map(|i| SEEDS.map(|seed| distance(i, seed)).into_iter().min()));
        Ok(())
    });
}

#[test]
fn dot_products_of_vectors_stored_by_component() {
    on_hardware(|device| {
        let a = [device.upload(&[1.0, 0.5])?, device.upload(&[2.0, 0.0])?, device.upload(&[3.0, -1.0])?];
        let b = [device.upload(&[4.0, 2.0])?, device.upload(&[5.0, 9.0])?, device.upload(&[6.0, 3.0])?];
        let pairs = ((&a[0], &a[1], &a[2]), (&b[0], &b[1], &b[2])).into_device_iter();
        let dots = pairs.map(|(a, b)| a.0 * b.0 + a.1 * b.1 + a.2 * b.2).collect()?;
        assert_eq!(dots.to_vec()?, [32.0, -2.0]);
        Ok(())
    });
}

#[test]
fn initialise_parts_of_an_array() {
    on_hardware(|device| {
        let mut x = device.repeat(1, 10).collect()?;
        x.slice_mut(..3)?.fill(9)?;
        device.range(0..3).write_to(x.slice_mut(4..)?)?;
        let (front, back) = x.split_at_mut(8)?;
        front.slice(2..4)?.iter().write_to(back)?;
        assert_eq!(x.to_vec()?, [9, 9, 9, 1, 0, 1, 2, 1, 9, 1]);
        Ok(())
    });
}

#[test]
fn scaled_vector_addition_inline_in_several_passes_and_through_indexable_views() {
    on_hardware(|device| {
        let (a, x, y) = (2.0f32, device.upload(&[1.0, 2.0, 3.0])?, device.upload(&[10.0f32, 20.0, 30.0])?);

        let mut inline = y.clone();
        inline.iter_mut().zip(&x).for_each(move |(y, x)| *y += a * x)?;

        let (mut scaled, mut in_passes) = (device.zeros::<f32>(3)?, y.clone());
        scaled.fill(a)?;
        scaled.iter_mut().zip(&x).for_each(|(scaled, x)| *scaled *= x)?;
        in_passes.iter_mut().zip(&scaled).for_each(|(y, scaled)| *y += scaled)?;

        let by_index = device.range(0..3).with((&x, &y)).map(move |i, (x, y)| a * x[i] + y[i]).collect()?;

        for result in [inline, in_passes, by_index] {
            assert_eq!(result.to_vec()?, [12.0, 24.0, 36.0]);
        }
        Ok(())
    });
}

#[test]
fn drop_points_outside_the_unit_circle() {
    on_hardware(|device| {
        let [xs, ys] = [1, 2].map(|seed| Vec::from_iter(numbers(seed, 1000).into_iter().map(|v| v as f32 / 1000.0)));
        let is_inside = |&(x, y): &(f32, f32)| x * x + y * y <= 1.0;
        let (mut x, mut y) = (device.upload(&xs)?, device.upload(&ys)?);
        (&mut x, &mut y).retain(is_inside)?;
        assert_eq!((x.to_vec()?, y.to_vec()?), xs.into_iter().zip(ys).filter(is_inside).unzip());
        Ok(())
    });
}

#[test]
fn keep_or_drop_the_odd_numbers() {
    on_hardware(|device| {
        let (mut x, is_odd) = (device.range(0..N).collect()?, |v: &usize| v % 2 == 1);
        assert_eq!(x.iter().filter(is_odd).count()?, N / 2);
        assert_same(&x.iter().filter(is_odd).collect()?.to_vec()?, (1..N).step_by(2));
        x.retain(move |v| !is_odd(v))?;
        assert_same(&x.to_vec()?, (0..N).step_by(2));
        Ok(())
    });
}

#[test]
fn add_fixed_point_arrays_of_different_scales() {
    on_hardware(|device| {
        let (halves, quarters) = (device.range(1..5).collect()?, device.range(5..9).collect()?);
        let mut eighths = device.zeros::<i32>(4)?;
        let read = |scale: f32| move |v: i32| v as f32 / scale;
        let sums = halves.iter().map(read(2.0)).zip(quarters.iter().map(read(4.0))).map(|(a, b)| a + b);
        sums.write_to(sink::map(&mut eighths, |v: f32| (v * 8.0) as i32))?;
        assert_eq!(eighths.to_vec()?, [14, 20, 26, 32]);
        Ok(())
    });
}
