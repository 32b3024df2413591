package org.tfkd.demo;

import android.content.Intent;
import android.net.Uri;
import android.os.Bundle;
import android.view.View;
import android.widget.RadioButton;
import android.widget.RadioGroup;
import android.widget.TextView;
import java.io.IOException;

/** Which student runs and on what, and how fast it is on this phone. */
public final class ModelActivity extends Screen {
    private TextView result;

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        setContentView(R.layout.model);
        listenTo(R.id.load_model, R.id.built_in_model, R.id.benchmark, R.id.share);
        result = findViewById(R.id.result);
        RadioGroup choices = findViewById(R.id.backends);
        for (Backend backend : Backend.values()) {
            RadioButton choice = new RadioButton(this);
            choice.setText(backend.label);
            choice.setTag(backend);
            choice.setOnClickListener(this);
            choices.addView(choice);
            choice.setChecked(backend == app().engine.backend());
        }
        new Change().start();
    }

    @Override
    public void onClick(final View button) {
        int id = button.getId();
        if (id == R.id.load_model) {
            pick("*/*", 0);
        } else if (id == R.id.built_in_model) {
            onPicked(0, null);
        } else if (id == R.id.benchmark) {
            benchmark();
        } else if (id == R.id.share) {
            Intent text = new Intent(Intent.ACTION_SEND).setType("text/plain");
            startActivity(Intent.createChooser(text.putExtra(Intent.EXTRA_TEXT, result.getText().toString()), null));
        } else {
            final Backend backend = (Backend) button.getTag();
            new Change() {
                @Override
                void apply(Engine engine) {
                    engine.useBackend(backend);
                }
            }.start();
        }
    }

    @Override
    void onPicked(int request, final Uri student) {
        new Change() {
            @Override
            void apply(Engine engine) throws IOException {
                engine.useStudent(student);
            }
        }.start();
    }

    private void benchmark() {
        findViewById(R.id.share).setEnabled(false);
        result.setText(R.string.benchmarking);
        new Job<String>() {
            @Override
            String work(Engine engine) {
                return Benchmark.run(engine.student());
            }

            @Override
            void done(String text) {
                result.setText(text);
                findViewById(R.id.share).setEnabled(true);
            }
        }.start();
    }

    /** Changes the engine, and shows how it stands afterwards. */
    private class Change extends Report {
        void apply(Engine engine) throws IOException {}

        @Override
        final String work(Engine engine) throws IOException {
            apply(engine);
            return engine.status();
        }
    }
}
