"""A PLC made of libmodbus: python libmodbus_server.py PORT. It has 16 coils and 16 registers of each kind."""

import ctypes
import sys
import threading
from ctypes.util import find_library

modbus = ctypes.CDLL(find_library("modbus"))
modbus.modbus_new_tcp.restype = modbus.modbus_mapping_new.restype = ctypes.c_void_p
tables = ctypes.c_void_p(modbus.modbus_mapping_new(16, 16, 16, 16))


def context():
    return ctypes.c_void_p(modbus.modbus_new_tcp(b"127.0.0.1", int(sys.argv[1])))


def answer(connection):
    request = ctypes.create_string_buffer(260)
    while (length := modbus.modbus_receive(connection, request)) >= 0:
        modbus.modbus_reply(connection, request, length, tables)
    modbus.modbus_close(connection)


listener = ctypes.c_int(modbus.modbus_tcp_listen(context(), 8))
while modbus.modbus_tcp_accept(connection := context(), ctypes.byref(listener)) >= 0:
    threading.Thread(target=answer, args=[connection], daemon=True).start()
