package org.tfkd.core;

/** A fault that the user can mend. Its message names the cause and the cure. */
public final class TfkdException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public TfkdException(String message) {
        super(message);
    }

    public TfkdException(String message, Throwable cause) {
        super(message, cause);
    }
}
