package org.tfkd.demo;

import android.app.Activity;
import android.content.Intent;
import android.net.Uri;
import android.util.Log;
import android.view.View;
import android.widget.TextView;
import java.io.IOException;

/** What the screens share: work on the background thread, a line for messages, and picking a file. */
abstract class Screen extends Activity implements View.OnClickListener {
    /** Does `work` on the background thread, and then `done` on the main one. A failure is shown instead. */
    abstract class Job<T> {
        abstract T work(Engine engine) throws IOException;

        abstract void done(T result);

        final void start() {
            app().worker.post(new Runnable() {
                @Override
                public void run() {
                    try {
                        deliver(work(app().engine), null);
                    } catch (IOException | RuntimeException error) {
                        deliver(null, error);
                    }
                }
            });
        }

        private void deliver(final T result, final Exception error) {
            runOnUiThread(new Runnable() {
                @Override
                public void run() {
                    if (error != null) {
                        fail(error);
                    } else if (!isDestroyed()) {
                        done(result);
                    }
                }
            });
        }
    }

    /** A job whose result is a message. */
    abstract class Report extends Job<String> {
        @Override
        void done(String message) {
            say(message);
        }
    }

    final App app() {
        return (App) getApplication();
    }

    final void say(String message) {
        this.<TextView>findViewById(R.id.message).setText(message);
    }

    final void fail(Exception error) {
        Log.w("tfkd", error);
        say(error.getMessage() == null ? error.toString() : error.getMessage());
    }

    final void listenTo(int... buttons) {
        for (int button : buttons) {
            findViewById(button).setOnClickListener(this);
        }
    }

    /** Asks for a file, which arrives at `onPicked`. It needs no storage permission. */
    final void pick(String mimeType, int request) {
        Intent intent = new Intent(Intent.ACTION_OPEN_DOCUMENT).addCategory(Intent.CATEGORY_OPENABLE);
        startActivityForResult(intent.setType(mimeType), request);
    }

    abstract void onPicked(int request, Uri file);

    @Override
    protected final void onActivityResult(int request, int result, Intent data) {
        if (result == RESULT_OK && data != null) {
            onPicked(request, data.getData());
        }
    }
}
