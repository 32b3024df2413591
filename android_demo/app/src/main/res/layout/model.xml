<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Screen">

    <LinearLayout android:layout_width="match_parent" android:layout_height="wrap_content" android:orientation="vertical">

        <TextView style="@style/Text.Title" android:text="@string/model" />
        <TextView android:id="@+id/message" style="@style/Text.Message" />

        <LinearLayout style="@style/Row">
            <Button android:id="@+id/load_model" style="@style/Action" android:text="@string/load_model" />
            <Button android:id="@+id/built_in_model" style="@style/Action" android:text="@string/built_in_model" />
        </LinearLayout>

        <TextView style="@style/Text" android:text="@string/run_on" />
        <RadioGroup android:id="@+id/backends" style="@style/Row" android:orientation="vertical" />

        <LinearLayout style="@style/Row">
            <Button android:id="@+id/benchmark" style="@style/Action" android:text="@string/benchmark" />
            <Button android:id="@+id/share" style="@style/Action" android:enabled="false" android:text="@string/share" />
        </LinearLayout>

        <TextView android:id="@+id/result" style="@style/Text" android:fontFamily="monospace" android:textSize="13sp" />
    </LinearLayout>
</ScrollView>
