//! A rotation and a translation.

use std::ops::Mul;

use glam::{DQuat, DVec2, DVec3};

/// The pose of one frame in another. It takes a point from the first to the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Isometry {
    /// In metres.
    pub translation: DVec3,
    /// It has length 1.
    pub rotation: DQuat,
}

impl Isometry {
    /// No move and no turn.
    pub const IDENTITY: Self = Self::at(DVec3::ZERO);

    /// A move with no turn.
    pub const fn at(translation: DVec3) -> Self {
        Self { translation, rotation: DQuat::IDENTITY }
    }

    /// The way back.
    #[inline]
    pub fn inverse(self) -> Self {
        let rotation = self.rotation.conjugate();
        Self { translation: rotation * -self.translation, rotation }
    }

    /// The pose at `ratio` of the way to `end`, on a straight line and by the shortest turn.
    #[inline]
    pub fn interpolate(self, end: Self, ratio: f64) -> Self {
        Self {
            translation: self.translation.lerp(end.translation, ratio),
            rotation: slerp(self.rotation, end.rotation, ratio),
        }
    }

    /// The heading of the x axis, seen from above: from -pi to pi.
    pub fn yaw(self) -> f64 {
        let forward = self.rotation * DVec3::X;
        forward.y.atan2(forward.x)
    }
}

/// Two rotations in a row are usually within five degrees. For those, a power series gives the same result
/// as [`DQuat::slerp`], to the last digits, and needs no trigonometry.
#[inline]
fn slerp(start: DQuat, end: DQuat, ratio: f64) -> DQuat {
    let cosine = start.dot(end);
    let gap = cosine.abs() - 1.0;
    if gap < -1e-3 {
        return start.slerp(end, ratio);
    }
    // For each of the two shares `t`, this is sin(t * angle) / sin(angle).
    let shares = DVec2::new(1.0 - ratio, ratio);
    let term = |inner: DVec2, n: f64| {
        1.0 + (shares * shares - n * n) * (gap * (n * (2.0 * n + 1.0)).recip()) * inner
    };
    let weights = shares * [4.0, 3.0, 2.0, 1.0].into_iter().fold(DVec2::ONE, term);
    start * weights.x + end * weights.y.copysign(cosine)
}

/// `a * b` is the pose `b`, which is relative to `a`, in the frame that `a` is in.
impl Mul for Isometry {
    type Output = Self;

    #[inline]
    fn mul(self, relative: Self) -> Self {
        Self {
            translation: self.rotation * relative.translation + self.translation,
            rotation: self.rotation * relative.rotation,
        }
    }
}
