package org.tfkd.core;

import java.io.Closeable;
import java.util.Arrays;
import java.util.Comparator;

/**
 * Finds faces of any size: a scan of halved copies of the photo, then a closer look at each find, upright and at one
 * size. The rules and constants are those of `tfkd/runtime/detector.py`.
 */
final class Detector implements Closeable {
    private static final double SCAN_SCORE = 0.5;
    private static final double CONFIRM_SCORE = 0.6;
    private static final double SAME_FACE_OVERLAP = 0.5;
    private static final int COARSEST_SIDE = 160;
    private static final int FULL_SIZE_SCAN_SIDE = 160;
    private static final int HALF_SIZE_SCAN_SIDE = 4096;
    private static final int MAX_LOOKS = 4;
    private static final double SETTLED_TURN = Math.toRadians(3);
    private static final double OVERTURN = 1.5;
    private static final int WINDOW = 128;
    private static final double WINDOW_SCALE = 0.8;

    private static final Comparator<Face> SUREST_FIRST = new Comparator<Face>() {
        @Override
        public int compare(Face first, Face second) {
            return Double.compare(second.confidence, first.confidence);
        }
    };
    private static final Comparator<Face> LARGEST_FIRST = new Comparator<Face>() {
        @Override
        public int compare(Face first, Face second) {
            return Double.compare(second.size(), first.size());
        }
    };

    private final YuNet network;
    private final double[] windowTemplate;
    private final RgbImage window = new RgbImage().resize(WINDOW, WINDOW);
    private final Similarity toPhoto = new Similarity();
    private final Faces faces = new Faces();
    private final Faces anchors = new Faces();

    Detector(Network.Source source, double[] template) {
        network = new YuNet(source);
        windowTemplate = new double[template.length];
        for (int i = 0; i < template.length; i++) {
            windowTemplate[i] = (template[i] - Embedder.FACE_SIZE / 2.0) * WINDOW_SCALE + WINDOW / 2.0;
        }
    }

    /** Every face, largest first. The next call overwrites them. */
    Faces findAll(Pyramid photo) {
        int side = Math.max(photo.level(0).width(), photo.level(0).height());
        int finest = side > HALF_SIZE_SCAN_SIDE ? 2 : side > FULL_SIZE_SCAN_SIDE ? 1 : 0;
        int coarsest = finest;
        while (side >> coarsest > COARSEST_SIDE) {
            coarsest++;
        }
        faces.truncate(0);
        for (int level = Math.min(coarsest, photo.deepest()); level >= finest; level--) {
            network.detect(photo.level(level), 1 << level, SCAN_SCORE, faces);
        }
        keepDistinct();
        int confirmed = 0;
        for (int i = 0; i < faces.count(); i++) {
            if (lookCloser(photo, faces.get(i))) {
                faces.move(i, confirmed++);
            }
        }
        faces.truncate(confirmed);
        keepDistinct();
        faces.sort(LARGEST_FIRST);
        return faces;
    }

    /** The network sees only a third of a head's tilt, so the window is turned ahead of it until none is left. */
    private boolean lookCloser(Pyramid photo, Face face) {
        toPhoto.fit(face.points, windowTemplate).invert();
        for (int looks = 0; looks < MAX_LOOKS; looks++) {
            if (!look(photo, face)) {
                return looks > 0;
            }
            double before = toPhoto.angle();
            toPhoto.fit(face.points, windowTemplate).invert();
            double turn = Math.IEEEremainder(toPhoto.angle() - before, 2 * Math.PI);
            if (Math.abs(turn) < SETTLED_TURN) {
                break;
            }
            toPhoto.turnAbout(WINDOW / 2.0, OVERTURN * turn);
        }
        return true;
    }

    /** Replaces the face by the weighted mean of the window's anchors. False if the window shows none. */
    private boolean look(Pyramid photo, Face face) {
        photo.warp(toPhoto, window);
        anchors.truncate(0);
        network.detect(window, 1, CONFIRM_SCORE, anchors);
        double total = 0;
        for (int i = 0; i < anchors.count(); i++) {
            Face anchor = anchors.get(i);
            double offCentre =
                    Math.max(Math.abs(anchor.centreX() - WINDOW / 2.0), Math.abs(anchor.centreY() - WINDOW / 2.0));
            if (!(offCentre < WINDOW / 5.0)) { // a neighbour's face
                anchor.confidence = 0;
            }
            total += anchor.confidence;
        }
        if (total == 0) {
            return false;
        }
        double x = 0;
        double y = 0;
        face.width = face.height = face.confidence = 0;
        Arrays.fill(face.points, 0);
        for (int i = 0; i < anchors.count(); i++) {
            Face anchor = anchors.get(i);
            double weight = anchor.confidence / total;
            face.confidence = Math.max(face.confidence, anchor.confidence);
            x += weight * anchor.centreX();
            y += weight * anchor.centreY();
            face.width += weight * anchor.width;
            face.height += weight * anchor.height;
            for (int k = 0; k < face.points.length; k += 2) {
                face.points[k] += weight * toPhoto.x(anchor.points[k], anchor.points[k + 1]);
                face.points[k + 1] += weight * toPhoto.y(anchor.points[k], anchor.points[k + 1]);
            }
        }
        face.setBox(toPhoto.x(x, y), toPhoto.y(x, y), face.width * toPhoto.scale(), face.height * toPhoto.scale());
        return true;
    }

    /** Of boxes that overlap much, keeps the surest. */
    private void keepDistinct() {
        faces.sort(SUREST_FIRST);
        int kept = 0;
        for (int i = 0; i < faces.count(); i++) {
            int other = 0;
            while (other < kept && faces.get(i).overlap(faces.get(other)) <= SAME_FACE_OVERLAP) {
                other++;
            }
            if (other == kept) {
                faces.move(i, kept++);
            }
        }
        faces.truncate(kept);
    }

    @Override
    public void close() {
        network.close();
    }
}
