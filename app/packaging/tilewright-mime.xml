<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="text/x-tilewright">
    <comment>Tilewright schedule</comment>
    <sub-class-of type="text/plain"/>
    <icon name="tilewright"/>
    <glob pattern="*.tw"/>
  </mime-type>
</mime-info>
