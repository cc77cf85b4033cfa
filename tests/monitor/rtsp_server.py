"""Serve WAV files over RTSP on loopback, at their real speed: rtsp_server.py PORT FILE [shared].

It runs under the system's Python, for which Debian packages GStreamer. Every path below /sound gives FILE.
Each client hears it from the start, unless it is `shared`, as a camera's sound is. That costs the server far less.
"""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

Gst.init(None)
if not all(map(Gst.ElementFactory.find, ("wavparse", "audioconvert", "rtpL16pay"))):
    sys.exit("GStreamer's base and good plugins are not installed")
if len(sys.argv) >= 3:
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(f'( filesrc location="{sys.argv[2]}" ! wavparse ! audioconvert ! rtpL16pay name=pay0 pt=96 )')
    factory.set_shared("shared" in sys.argv[3:])
    server.get_mount_points().add_factory("/sound", factory)
    server.attach(None)
    GLib.MainLoop().run()
