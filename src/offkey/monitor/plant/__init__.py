"""Speaking to a plant: serving each machine over OPC UA and Modbus, and reading its signals."""
