//! A rotation and a translation.

use std::ops::Mul;

use glam::{DQuat, DVec3};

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
            rotation: self.rotation.slerp(end.rotation, ratio),
        }
    }

    /// The heading of the x axis, seen from above: from -pi to pi.
    pub fn yaw(self) -> f64 {
        let forward = self.rotation * DVec3::X;
        forward.y.atan2(forward.x)
    }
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
