package org.tfkd.core;

import java.io.Closeable;

/** Photos and frames to names, with the decisions of `tfkd recognize`. It serves one thread, and closes its embedder. */
public final class Recognizer implements Closeable {
    /** The share of strangers that `identify` gives a name, at most. */
    public static final double IDENTIFY_RATE = 1e-2;

    private static final int MIN_FACE_SIZE = 48;
    private static final double RIVAL_AREA = 0.6;

    public final Embedder embedder;
    private final Detector detector;
    private final Gallery gallery;
    private final double falseAcceptRate;
    private final Pyramid pyramid = new Pyramid();
    private final Similarity toPhoto = new Similarity();
    private final RgbImage aligned = new RgbImage().resize(Embedder.FACE_SIZE, Embedder.FACE_SIZE);

    public Recognizer(Embedder embedder, Network.Source detector, Gallery gallery, double falseAcceptRate) {
        if (!(falseAcceptRate > 0 && falseAcceptRate < 1)) {
            throw new IllegalArgumentException("A false-accept rate is a fraction, not " + falseAcceptRate);
        }
        this.embedder = embedder;
        this.detector = new Detector(detector, embedder.info.template);
        this.gallery = gallery;
        this.falseAcceptRate = falseAcceptRate;
    }

    /** Every face in the upright photo, largest first. The next call overwrites them. */
    public Faces identify(RgbImage photo) {
        double threshold = threshold();
        pyramid.reset(photo);
        Faces faces = detector.findAll(pyramid);
        for (int i = 0; i < faces.count(); i++) {
            Face face = faces.get(i);
            gallery.of(embedder.info).search(embed(face), face);
            if (!(face.score > threshold)) {
                face.name = null;
            }
        }
        return faces;
    }

    /** The cosine that a match must exceed. A stranger has one chance per enrolled face, so it rises with their number. */
    public double threshold() {
        return thresholds().cosine(pairRate());
    }

    /** Whether the calibration had too few pairs to back the threshold for a gallery of this size. */
    public boolean thresholdIsAnEstimate() {
        return !thresholds().backs(pairRate());
    }

    /** The unit-length embedding of a face that `identify` found in `photo`. The next call overwrites it. */
    public float[] embed(RgbImage photo, Face face) {
        pyramid.reset(photo);
        return embed(face);
    }

    /** The embedding to enrol someone with. A photo that is unfit for that is refused, with the reason. */
    public float[] embedSubject(RgbImage photo) {
        pyramid.reset(photo);
        return embed(clearSubject(detector.findAll(pyramid), photo)).clone();
    }

    private float[] embed(Face face) {
        pyramid.warp(toPhoto.fit(face.points, embedder.info.template).invert(), aligned);
        return embedder.embed(aligned);
    }

    static Face clearSubject(Faces faces, RgbImage photo) {
        if (faces.count() == 0) {
            throw new TfkdException("There is no face. Use a sharp, upright picture.");
        }
        Face subject = faces.get(0);
        for (int i = 1; i < faces.count(); i++) {
            if (faces.get(i).prominence(photo) > subject.prominence(photo)) {
                subject = faces.get(i);
            }
        }
        if (subject.size() < MIN_FACE_SIZE) {
            throw new TfkdException("That is a face too small to trust. Come closer, or use a larger picture.");
        }
        for (int i = 0; i < faces.count(); i++) {
            if (faces.get(i) != subject && faces.get(i).visibleArea(photo) >= RIVAL_AREA * subject.visibleArea(photo)) {
                throw new TfkdException("There is no single clear subject. Use a picture of one person.");
            }
        }
        return subject;
    }

    private Thresholds thresholds() {
        Snapshot known = gallery.of(embedder.info);
        boolean own = known.thresholds != null && embedder.info.fingerprint.equals(known.fingerprint);
        return own ? known.thresholds : embedder.info.thresholds;
    }

    private double pairRate() {
        return falseAcceptRate / Math.max(1, gallery.of(embedder.info).names.size());
    }

    @Override
    public void close() {
        detector.close();
        embedder.close();
    }
}
