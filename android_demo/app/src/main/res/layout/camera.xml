<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Screen">

    <FrameLayout
        android:id="@+id/stage"
        android:layout_width="match_parent"
        android:layout_height="0dp"
        android:layout_weight="1"
        android:keepScreenOn="true">

        <TextureView android:id="@+id/preview" android:layout_width="match_parent" android:layout_height="match_parent" />

        <org.tfkd.demo.Overlay
            android:id="@+id/overlay"
            android:layout_width="match_parent"
            android:layout_height="match_parent" />

        <LinearLayout android:id="@+id/refusal" style="@style/Row" android:layout_gravity="center"
            android:gravity="center" android:orientation="vertical" android:visibility="gone">

            <TextView style="@style/Text" android:gravity="center" android:text="@string/camera_refused" />
            <Button android:id="@+id/allow_camera" style="@style/Action" android:layout_width="200dp"
                android:text="@string/allow_camera" />
        </LinearLayout>
    </FrameLayout>

    <TextView android:id="@+id/message" style="@style/Text.Message" />

    <LinearLayout style="@style/Row" android:paddingHorizontal="4dp">
        <Button android:id="@+id/enrol" style="@style/Action" android:text="@string/enrol" />
        <Button android:id="@+id/enrol_photo" style="@style/Action" android:text="@string/enrol_photo" />
        <Button android:id="@+id/switch_camera" style="@style/Action" android:text="@string/switch_camera" />
        <Button android:id="@+id/people" style="@style/Action" android:text="@string/people" />
        <Button android:id="@+id/model" style="@style/Action" android:text="@string/model" />
    </LinearLayout>
</LinearLayout>
