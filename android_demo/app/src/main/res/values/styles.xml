<?xml version="1.0" encoding="utf-8"?>
<resources>
    <color name="known">#5FD9A4</color>
    <color name="unknown">#FFC857</color>
    <color name="background">#14181C</color>

    <style name="Theme" parent="android:Theme.Material.NoActionBar">
        <item name="android:colorAccent">@color/known</item>
        <item name="android:windowBackground">@color/background</item>
    </style>

    <style name="Screen">
        <item name="android:layout_width">match_parent</item>
        <item name="android:layout_height">match_parent</item>
        <item name="android:fitsSystemWindows">true</item>
        <item name="android:orientation">vertical</item>
    </style>

    <style name="Row">
        <item name="android:layout_width">match_parent</item>
        <item name="android:layout_height">wrap_content</item>
        <item name="android:baselineAligned">false</item>
        <item name="android:paddingHorizontal">12dp</item>
        <item name="android:paddingVertical">4dp</item>
    </style>

    <style name="Action">
        <item name="android:layout_width">0dp</item>
        <item name="android:layout_height">56dp</item>
        <item name="android:layout_weight">1</item>
        <item name="android:paddingHorizontal">6dp</item>
        <item name="android:textAllCaps">false</item>
    </style>

    <style name="Text">
        <item name="android:layout_width">match_parent</item>
        <item name="android:layout_height">wrap_content</item>
        <item name="android:paddingHorizontal">16dp</item>
        <item name="android:paddingVertical">8dp</item>
        <item name="android:textSize">15sp</item>
    </style>

    <style name="Text.Title">
        <item name="android:paddingVertical">16dp</item>
        <item name="android:textColor">?android:textColorPrimary</item>
        <item name="android:textSize">22sp</item>
    </style>

    <style name="Text.Message">
        <item name="android:accessibilityLiveRegion">polite</item>
        <item name="android:textColor">?android:textColorPrimary</item>
    </style>
</resources>
